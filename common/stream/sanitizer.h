/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns perf records into sanitized records (records.h). This is the only path from a ring buffer
 * to a recorder, and it lets no kernel address through. */
#pragma once

#include "common/base/map.h"
#include "common/perf/kallsyms.h"
#include "common/stream/records.h"
#include "common/unwind/arch.h"

/* How much of a sample its owner may see. */
typedef enum Visibility {
    VISIBLE_NOTHING, /* only time, CPU and weight */
    VISIBLE_IDLE,    /* the kernel frames of an idle CPU */
    VISIBLE_KERNEL,  /* the task and its kernel frames */
    VISIBLE_ALL,
} Visibility;

typedef struct Sanitizer {
    const Architecture *architecture;
    uint32_t event; /* of the samples that follow */
    Origin origin;  /* of the records that follow */
    /* The next sample's stack in the shared arena; zero if it is not there. */
    uint32_t stack_position;
    bool wants_stacks;
    /* A process can jump to any address. Naming the kernel's end of a branch would tell it where
     * the kernel is, so that is only for root. */
    bool names_kernel_branches;
    size_t chain_limit; /* a call chain this long was truncated by the kernel */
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

/* Appends a sample to `out`, after any symbol definitions that it needs. Returns its position
 * there. */
size_t sanitizer_add_sample(Sanitizer *sanitizer, const PerfRecord *record, Visibility visibility);
/* Appends the branch stack of a sample, which must be VISIBLE_ALL. */
void sanitizer_add_branch_stack(Sanitizer *sanitizer, const PerfRecord *record, uint64_t weight);
/* Appends a sideband record: FORK, EXIT, COMM, MMAP or MMAP2. Other types are dropped. */
void sanitizer_add_sideband(Sanitizer *sanitizer, const PerfRecord *record);
void sanitizer_add_found_process(Sanitizer *sanitizer, const PerfRecord *record);
/* Appends a record of TYPE, which must be a type that carries a task's name. */
void sanitizer_add_name(Sanitizer *sanitizer, StreamType type, const PerfRecord *record);
