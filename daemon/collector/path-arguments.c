/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/path-arguments.h"

#include "common/base/macro.h"
#include "daemon/shared/syscall-names.h"

/* The calls that open a file or look for one. */
static const char *const path_is_first[] = {
    "access",  "chdir", "creat",    "execve", "getxattr", "lgetxattr", "lstat",
    "lstat64", "open",  "readlink", "stat",   "stat64",   "statfs",    "statfs64",
};
static const char *const path_is_second[] = {
    "execveat", "faccessat", "faccessat2", "fstatat64", "newfstatat",
    "openat",   "openat2",   "readlinkat", "statx",
};

static void set_argument(__u8 table[2][SYSCALL_NUMBERS], const char *name, __u8 index)
{
    for (int is_32_bit = 0; is_32_bit <= 1; is_32_bit++) {
        int number = syscall_number(name, is_32_bit);

        if (number >= 0 && number < SYSCALL_NUMBERS)
            table[is_32_bit][number] = index + 1;
    }
}

void path_arguments_fill(__u8 table[2][SYSCALL_NUMBERS])
{
    ARRAY_FOREACH(name, path_is_first)
        set_argument(table, *name, 0);
    ARRAY_FOREACH(name, path_is_second)
        set_argument(table, *name, 1);
}
