/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/syscall-names.h"

#include <seccomp.h>

#include "common/base/alloc.h"
#include "daemon/shared/collector-records.h"

#ifdef __x86_64__
#define ARCH_32_BIT SCMP_ARCH_X86
#else
#define ARCH_32_BIT SCMP_ARCH_ARM
#endif

static uint32_t architecture_of(bool is_32_bit)
{
    return is_32_bit ? ARCH_32_BIT : SCMP_ARCH_NATIVE;
}

int syscall_number(const char *name, bool is_32_bit)
{
    return seccomp_syscall_resolve_name_arch(architecture_of(is_32_bit), name);
}

char *syscall_name(uint32_t key)
{
    int number = SYSCALL_NUMBER(key);

    return seccomp_syscall_resolve_num_arch(architecture_of(key & SYSCALL_32_BIT), number)
               ?: must_asprintf("syscall_%d", number);
}
