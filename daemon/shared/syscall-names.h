/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names of this machine's system calls, as libseccomp knows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns a negative number for a call that this machine lacks. */
int syscall_number(const char *name, bool is_32_bit);

/* KEY is as in collector-records.h. A call that libseccomp does not know is "syscall_NUMBER". The
 * caller frees the name. */
char *syscall_name(uint32_t key);
