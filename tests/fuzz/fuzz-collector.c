/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The collector's records and sideband, through the sampler's pipeline. */
#include "common/base/cursor.h"
#include "daemon/sampler/bpf-records.h"
#include "tests/fuzz/fuzz.h"

static bool synthesize_nothing(Sanitizer *sanitizer, TaskId task, uint64_t time)
{
    return false;
}

/* The input is records of up to 2 KiB, each after a word with its size and its source. */
static void feed(Cursor input, Pipeline *pipeline)
{
    _cleanup_(sideband_queue_done) SidebandQueue queue = {};

    while (input.left >= sizeof(uint64_t)) {
        uint64_t word = cursor_u64(&input);
        size_t size = 8 * (word & 0xff);
        const void *record = cursor_take(&input, size);

        if (!record)
            break;
        if (!(word & 0x100)) {
            bpf_record_take(record, size, pipeline);
            continue;
        }
        buffer_append(&queue.bytes, record, size);
        sideband_queue_sort(&queue);
        sideband_queue_release(&queue, word >> 16, pipeline);
        sideband_queue_compact(&queue);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Job job = { .plan = { .n_events = 4,
                                 .events = { { .period = 1 },
                                             { .kind = EVENT_KIND_HEAP_ALLOCATED },
                                             { .kind = EVENT_KIND_SYSCALLS },
                                             { .kind = EVENT_KIND_WAKERS } } } };
    Pipeline pipeline = { .job = &job, .end = UINT64_MAX };
    Sanitizer *sanitizer = &pipeline.sanitizer;
    StreamView view;

    sanitizer->architecture = ARCHITECTURE_NATIVE;
    pipeline.access = (TaskAccess){ .sanitizer = sanitizer, .synthesize = synthesize_nothing };
    pipeline.off_cpu = (OffCpu){ sanitizer, .period_nsec = 1000 };
    feed(cursor_make(data, size), &pipeline);

    for (size_t used = 0; used < sanitizer->out.n; used += view.record.size)
        if (stream_record_parse(sanitizer->out.items + used, sanitizer->out.n - used, &view) <= 0)
            abort();

    task_access_done(&pipeline.access);
    off_cpu_done(&pipeline.off_cpu);
    vector_free(&pipeline.windows);
    texts_free(&pipeline.syscall_names);
    sanitizer_done(sanitizer);
    return 0;
}
