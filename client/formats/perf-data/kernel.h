/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel of a perf.data: its modules from MMAP records, and its functions from a copy of
 * kallsyms. Without one, each module is one function without a name. */
#pragma once

#include <time.h>

#include "common/base/error.h"
#include "common/perf/decode.h"
#include "common/perf/kallsyms.h"

/* A zeroed one is empty. */
typedef struct PerfKernel {
    bool has_names;
    FileIdentity identity; /* from its mapping, where newer versions of perf put the build-id */

    /* Private. */
    VECTOR(KernelSymbol) modules, symbols;
    Buffer strings;
    char *anchor; /* the symbol whose address the file gives */
    uint64_t anchor_address;
} PerfKernel;

void perf_kernel_add_mmap(PerfKernel *kernel, const PerfRecord *record);

/* The file may be of another boot. Then the kernel's own functions are moved, and those of modules
 * are dropped. */
int perf_kernel_read_names(PerfKernel *kernel, const char *path, Error *error);

/* Takes the names of the running kernel if that has this build-id, and shows us its addresses.
 * Its modules count only if it has run since WRITTEN, the time of the perf.data. */
void perf_kernel_read_own_names(PerfKernel *kernel, const FileIdentity *identity, time_t written);

/* Valid until the kernel is changed. */
KernelSymbols perf_kernel_symbols(PerfKernel *kernel);
void perf_kernel_done(PerfKernel *kernel);
