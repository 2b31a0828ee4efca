/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns perf records into clean ones. This is the only path from a ring to a recorder, and it lets
 * no kernel address through. */
#pragma once

#include "common/base/map.h"
#include "common/perf/kallsyms.h"
#include "common/stream/records.h"
#include "common/unwind/arch.h"

/* How much of a sample its owner may see. */
typedef enum Visibility {
    VISIBLE_NOTHING, /* only time, CPU and weight */
    VISIBLE_IDLE,    /* of a CPU without a task: its kernel frames */
    VISIBLE_KERNEL,  /* the task and its kernel frames */
    VISIBLE_ALL,
} Visibility;

typedef struct Sanitizer {
    const Architecture *architecture;
    uint32_t event;          /* of the samples that follow */
    Origin origin;           /* of the records that follow */
    uint32_t stack_position; /* unless zero, the next sample's stack is there in the arena */
    bool wants_stacks;
    /* A process can jump to any address. Naming the kernel's end of a branch would tell it where
     * the kernel is, so that is only for root. */
    bool names_kernel_branches;
    size_t chain_limit; /* a call chain this long was cut by the kernel */
    Buffer out;

    /* Private. */
    KernelSymbols symbols;
    Map symbol_ids; /* by address */
    uint32_t n_symbols_sent;
    VECTOR(KernelFrame) kernel_frames;
    VECTOR(uint64_t) user_chain;
} Sanitizer;

void sanitizer_done(Sanitizer *sanitizer);
void sanitizer_set_symbols(Sanitizer *sanitizer, const KernelSymbols *symbols);

/* Returns its position in `out`. Definitions that it needs come ahead of it. */
size_t sanitizer_add_sample(Sanitizer *sanitizer, const PerfRecord *record, Visibility visibility);
/* The branch stack of a sample that is VISIBLE_ALL. */
void sanitizer_add_branch_stack(Sanitizer *sanitizer, const PerfRecord *record, uint64_t weight);
/* FORK, EXIT, COMM, MMAP and MMAP2. Other types are dropped. */
void sanitizer_add_sideband(Sanitizer *sanitizer, const PerfRecord *record);
void sanitizer_add_found_process(Sanitizer *sanitizer, const PerfRecord *record);
/* TYPE is one of those that carry a name. */
void sanitizer_add_name(Sanitizer *sanitizer, StreamType type, const PerfRecord *record);
