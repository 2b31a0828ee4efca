/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Records of a ring, through the whole pipeline into a recording. */
#include <unistd.h>

#include "common/base/cursor.h"
#include "common/ingest/builder.h"
#include "daemon/sampler/off-cpu.h"
#include "daemon/sampler/task-access.h"
#include "tests/fuzz/fuzz.h"

static void clean(Cursor input, Sanitizer *sanitizer)
{
    _cleanup_(task_access_done) TaskAccess access = { .sanitizer = sanitizer };
    _cleanup_(off_cpu_done) OffCpu off_cpu = { .sanitizer = sanitizer, .period_nsec = 1000 };
    const PerfLayout layout = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_IP |
                                               PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK |
                                               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                .sample_regs_user = sanitizer->architecture->perf_mask };

    while (input.left >= sizeof(struct perf_event_header)) {
        size_t size = 8 * (1 + (size_t)input.at[6]);
        const void *raw = cursor_take(&input, size);
        PerfRecord record;

        if (!raw || perf_record_decode(&layout, raw, size, &record) < 0)
            continue;

        off_cpu_observe(&off_cpu, &record);
        if (perf_record_is_switch(&record) && (record.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
            off_cpu_leave(&off_cpu, &record);
        } else if (perf_record_is_switch(&record)) {
            record.time = 2000;
            off_cpu_return(&off_cpu, &record, 0, UINT64_MAX);
        } else if (record.type == PERF_RECORD_SAMPLE) {
            off_cpu_hold(&off_cpu, &record, VISIBLE_ALL);
            sanitizer_add_sample(sanitizer, &record, VISIBLE_ALL);
            sanitizer_add_branch_stack(sanitizer, &record, 1);
        } else {
            task_access_observe(&access, &record);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_(sanitizer_done) Sanitizer sanitizer = { .architecture = ARCHITECTURE_NATIVE };
    _cleanup_(writer_freep) RecordingWriter *writer = NULL;
    _cleanup_(info_done) RecordingInfo info = {};
    StreamView view;

    stream_record_parse(data, size, &view);
    clean(cursor_make(data, size), &sanitizer);
    if (sanitizer.out.n == 0)
        return 0;

    unlink("fuzz-ring.db");
    if (writer_create("fuzz-ring.db", false, &writer) < 0)
        abort();
    info_init(&info);

    _cleanup_(builder_freep) Builder *builder = builder_new(writer, &info, ARCHITECTURE_NATIVE, 0);
    builder_add_event(builder, &(EventRow){ .name = "cycles", .unit = "events" },
                      (RateRow){ .period = 1 });

    MappedFile *file = mapped_file_new(FILE_VDSO, "[vdso]", &(FileIdentity){}, -1);
    for (size_t used = 0; used < sanitizer.out.n; used += view.record.size) {
        if (stream_record_parse(sanitizer.out.items + used, sanitizer.out.n - used, &view) <= 0)
            abort();
        builder_add(builder, &view, file);
    }
    mapped_file_unref(file);
    return 0;
}
