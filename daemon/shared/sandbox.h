/* How a helper gives up root. Each call is for a process that has one thread. */
#pragma once

#include "daemon/shared/control.h"

/* Takes the owner's effective ids and groups, so that the kernel judges access as theirs. The real
 * and saved uid stay root's, which keeps the owner from signalling this process. */
int sandbox_act_as_owner(const Job *job);
int sandbox_act_as_root(void);

/* For profd, whose helpers inherit its limits. CAPABILITIES is in the form of cap_from_text(). */
int sandbox_enter_daemon(const char *capabilities);

/* For good, with no capability. A sampler of root's or of a wide scope keeps the one it needs to
 * read /proc. */
int sandbox_enter_sampler(const Job *job);
int sandbox_enter_recorder(const Job *job);
int sandbox_enter_tracer(const Job *job);

/* Keeps what it needs to read files as any user. */
int sandbox_enter_opener(void);

/* Opens PATH as a tracer would, and becomes root again. */
int sandbox_tracer_may_read(const Job *job, const char *path);

/* Stays root, and keeps only the capability to read files. It has no filter, since an NSS module
 * may make any call. */
int sandbox_enter_resolver(void);
