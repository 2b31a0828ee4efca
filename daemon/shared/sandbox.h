/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How profd and its helper processes give up privileges: their uid, capabilities and system calls.
 * Each function must be called while the process has only one thread. */
#pragma once

#include "daemon/shared/control.h"

/* Returns a descriptor, or a negative errno. */
typedef int OpenFunction(const void *argument);

/* Calls OPEN with the owner's effective ids and groups, so that the kernel judges access as theirs.
 * The caller is root before and after. */
int sandbox_open_as_owner(const Job *job, OpenFunction *open, const void *argument);

/* Confines profd itself, whose helpers inherit the restrictions. CAPABILITIES is in the form of
 * cap_from_text(). */
int sandbox_enter_daemon(const char *capabilities);

/* These three give up root permanently, and keep no capability; see user-namespace.h for an owner
 * who is in a user namespace. As an exception, a sampler that works for root or for a system-wide
 * scope keeps the capability that it needs to read /proc. A sampler's real and saved uid stay
 * root's, which keeps the owner from signalling it. */
int sandbox_enter_sampler(const Job *job);
int sandbox_enter_recorder(const Job *job);
int sandbox_enter_emulator(const Job *job);

/* The opener keeps the privileges that it needs to read files as any user. */
int sandbox_enter_opener(void);

/* The collector keeps the privileges that it needs to open events, create rings and find
 * cgroups. */
int sandbox_enter_collector(void);

/* Whether an emulator of this job could read the process's memory by itself. */
bool sandbox_emulator_may_read(const Job *job, pid_t pid);

/* The resolver stays root, and keeps only the capability to read files. It has no seccomp filter,
 * since an NSS module may make any system call. */
int sandbox_enter_resolver(void);
