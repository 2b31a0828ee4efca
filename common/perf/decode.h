/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decodes the kernel's perf records. Pointers in the result point into the input. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/macro.h"
#include "common/elf/file-identity.h"

#define TASK_NAME_SIZE 16

/* PERF_RECORD_CALLCHAIN_DEFERRED and PERF_CONTEXT_USER_DEFERRED, which older headers lack. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The fields of an event's perf_event_attr that determine the layout of its records. */
typedef struct PerfLayout {
    uint64_t sample_type;
    uint64_t sample_regs_user;
    uint64_t period; /* used if samples lack PERF_SAMPLE_PERIOD */
    uint64_t read_format, branch_sample_type;
    bool lacks_trailer; /* sample_id_all is not set */

    /* Once an event that asks for build-ids has had an MMAP2 record, the kernel leaves the flag
     * for a build-id set in the other events' records, which have none. */
    bool has_build_ids;
} PerfLayout;

PerfLayout perf_layout_of(const struct perf_event_attr *attr);

typedef struct PerfBranch {
    uint64_t from, to, flags;
} PerfBranch;

typedef struct PerfSample {
    uint64_t ip, period;
    const uint64_t *readings; /* counter values; see perf_sample_reading() */
    uint64_t n_readings, reading_words;
    const uint64_t *chain;
    uint64_t n_chain;
    bool has_branches;
    const PerfBranch *branches; /* the newest first */
    uint64_t n_branches;
    uint64_t registers_abi, registers_mask;
    const uint64_t *registers;
    uint64_t n_registers;
    const uint8_t *stack;
    uint64_t stack_size; /* the number of bytes that the kernel could copy */
    uint64_t cgroup_id;

    /* Only profd-collector gives these. */
    uint32_t red_zone;   /* the copy also has this many bytes before `stack` */
    bool is_whole_stack; /* the copy reaches the top of the stack */
    const void *runtime; /* see common/runtime/state.h */
    uint64_t runtime_size;
} PerfSample;

static inline void perf_sample_limit_stack(PerfSample *sample, uint64_t size)
{
    sample->is_whole_stack &= sample->stack_size <= size;
    sample->stack_size = MIN(sample->stack_size, size);
}

typedef struct PerfMmap {
    uint64_t start, length, offset;
    FileIdentity identity;
} PerfMmap;

typedef struct PerfRecord {
    uint32_t type;
    uint16_t misc;
    uint32_t pid, tid, cpu;
    uint64_t time, id;
    const char *text; /* the name in a COMM record, or the path of a mapping or a cgroup */
    union {
        PerfSample sample;
        PerfMmap mmap;
        struct {
            uint32_t pid, tid;
        } parent;
        struct {
            uint64_t cookie, n_chain;
            const uint64_t *chain;
        } deferred;
        uint64_t lost, cgroup_id;
    };
} PerfRecord;

/* DATA is one record, aligned to 8 bytes. If its type is unknown, only the common fields are
 * read. */
int perf_record_decode(const PerfLayout *layout, const void *data, size_t size, PerfRecord *ret);

/* Returns the id of the event that wrote a record, or zero if the record has none. LAYOUT may be
 * any event's, since all agree on sample_type as far as the id. */
uint64_t perf_record_id(const PerfLayout *layout, const void *data, size_t size);

/* Returns the register with this PERF_REG_* number, or zero if it was not sampled. */
uint64_t perf_sample_register(const PerfSample *sample, unsigned number);

typedef struct PerfReading {
    uint64_t value, id;
} PerfReading;

/* Returns the value of one counter of a group. A sample has readings only if they include ids. */
static inline PerfReading perf_sample_reading(const PerfSample *sample, size_t index)
{
    const uint64_t *words = sample->readings + index * sample->reading_words;

    return (PerfReading){ words[0], words[1] };
}

static inline bool perf_record_is_switch(const PerfRecord *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline bool perf_record_is_exec(const PerfRecord *record)
{
    return record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
}
