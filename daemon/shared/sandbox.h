/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How a helper gives up root. Each call is for a process that has one thread. */
#pragma once

#include "daemon/shared/control.h"

/* Returns a descriptor or an error. */
typedef int Opener(const void *argument);

/* Calls OPEN with the owner's effective ids and groups, so that the kernel judges access as theirs.
 * The caller is root before and after. */
int sandbox_open_as_owner(const Job *job, Opener *open, const void *argument);

/* For profd, whose helpers inherit its limits. CAPABILITIES is in the form of cap_from_text(). */
int sandbox_enter_daemon(const char *capabilities);

/* For good, with no capability; see user-namespace.h for an owner who is in a namespace. A sampler
 * of root's or of a system-wide scope keeps the one it needs to read /proc. A sampler's real and
 * saved uid stay root's, which keeps the owner from signalling it. */
int sandbox_enter_sampler(const Job *job);
int sandbox_enter_recorder(const Job *job);
int sandbox_enter_emulator(const Job *job);

/* Keeps what it needs to read files as any user. */
int sandbox_enter_opener(void);

/* Keeps what it needs to open events, make rings and find cgroups. */
int sandbox_enter_collector(void);

/* Whether an emulator of this job could read the process's memory by itself. */
bool sandbox_emulator_may_read(const Job *job, pid_t pid);

/* Stays root, and keeps only the capability to read files. It has no filter, since an NSS module
 * may make any call. */
int sandbox_enter_resolver(void);
