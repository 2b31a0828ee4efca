/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel symbols for a perf.data: modules come from its MMAP records, and functions from a copy
 * of kallsyms. Without kallsyms, each module is one unnamed function. */
#pragma once

#include <time.h>

#include "common/base/error.h"
#include "common/perf/decode.h"
#include "common/perf/kallsyms.h"

/* A zeroed PerfKernel is empty. */
typedef struct PerfKernel {
    bool has_names;
    FileIdentity identity; /* from the kernel's MMAP record, where newer perfs put the build-id */

    /* Private. */
    VECTOR(KernelSymbol) modules, symbols;
    Buffer strings;
    char *anchor; /* the symbol whose address the perf.data gives */
    uint64_t anchor_address;
} PerfKernel;

void perf_kernel_add_mmap(PerfKernel *kernel, const PerfRecord *record);

/* Reads the copy of kallsyms at PATH. If that is from another boot, with another kernel address,
 * the core kernel's functions are relocated and those of modules are dropped. */
int perf_kernel_read_names(PerfKernel *kernel, const char *path, Error *error);

/* Reads /proc/kallsyms, if the running kernel has the build-id in IDENTITY and shows us its
 * addresses. Modules are included only if it was booted before WRITTEN, the time of the
 * perf.data. */
void perf_kernel_read_own_names(PerfKernel *kernel, const FileIdentity *identity, time_t written);

/* The result is valid until KERNEL is modified. */
KernelSymbols perf_kernel_symbols(PerfKernel *kernel);
void perf_kernel_done(PerfKernel *kernel);
