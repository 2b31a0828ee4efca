/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/perf/decode.h"

#include <sys/sysmacros.h>

#include "common/base/cursor.h"

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define FIELDS_BEFORE_CGROUP                                                                       \
    (PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |                    \
     PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR)
#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8. */
#define BRANCH_COUNTERS (1U << 19)

PerfLayout perf_layout_of(const struct perf_event_attr *attr)
{
    return (PerfLayout){ .sample_type = attr->sample_type,
                         .sample_regs_user = attr->sample_regs_user,
                         .period = attr->freq ? 1 : attr->sample_period,
                         .read_format = attr->read_format,
                         .branch_sample_type = attr->branch_sample_type,
                         .lacks_trailer = !attr->sample_id_all,
                         .has_build_ids = attr->build_id };
}

/* Each of FLAGS stands for one word. */
static size_t size_of(uint64_t flags)
{
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(flags);
}

static void decode_task(Cursor *cursor, PerfRecord *record)
{
    record->pid = cursor_u32(cursor);
    record->tid = cursor_u32(cursor);
}

static void decode_origin(uint64_t fields, Cursor *cursor, PerfRecord *record)
{
    if (fields & PERF_SAMPLE_TID)
        decode_task(cursor, record);
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(cursor);
    cursor_take(cursor,
                size_of(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU) {
        record->cpu = cursor_u32(cursor);
        cursor_u32(cursor);
    }
}

static void decode_stack(Cursor *cursor, PerfSample *sample)
{
    uint64_t reserved = cursor_u64(cursor);
    if (reserved == 0)
        return;

    sample->stack = cursor_take(cursor, reserved);
    sample->stack_size = cursor_u64(cursor);
    if (sample->stack_size > reserved)
        cursor_fail(cursor);
}

static void decode_readings(uint64_t format, Cursor *cursor, PerfSample *sample)
{
    uint64_t n = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    size_t size = sizeof(uint64_t) + size_of(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

    cursor_take(cursor, size_of(format & READ_TIMES));
    sample->readings = cursor_take_array(cursor, n, size);
    sample->reading_words = size / sizeof(uint64_t);
    if ((format & PERF_FORMAT_GROUP) && (format & PERF_FORMAT_ID))
        sample->n_readings = n;
}

static void decode_branches(uint64_t type, Cursor *cursor, PerfSample *sample)
{
    sample->has_branches = true;
    sample->n_branches = cursor_u64(cursor);
    cursor_take(cursor, size_of(type & PERF_SAMPLE_BRANCH_HW_INDEX));
    sample->branches = cursor_take_array(cursor, sample->n_branches, sizeof(PerfBranch));
    if (type & BRANCH_COUNTERS)
        cursor_take_array(cursor, sample->n_branches, sizeof(uint64_t));
}

static void decode_sample(const PerfLayout *layout, Cursor *cursor, PerfRecord *record)
{
    uint64_t fields = layout->sample_type;
    PerfSample *sample = &record->sample;

    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(cursor);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(cursor);
    decode_origin(fields, cursor, record);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(cursor) : layout->period;

    if (fields & PERF_SAMPLE_READ)
        decode_readings(layout->read_format, cursor, sample);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        sample->n_chain = cursor_u64(cursor);
        sample->chain = cursor_take_array(cursor, sample->n_chain, sizeof(uint64_t));
    }
    if (fields & PERF_SAMPLE_RAW) {
        /* The kernel pads it, so that what follows is aligned. */
        uint32_t size = cursor_u32(cursor);
        cursor_take(cursor, size % 8 == 4 ? size : UINT64_MAX);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(layout->branch_sample_type, cursor, sample);
    if (fields & PERF_SAMPLE_REGS_USER) {
        sample->registers_abi = cursor_u64(cursor);
        if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_NONE) {
            sample->registers_mask = layout->sample_regs_user;
            sample->n_registers = __builtin_popcountll(layout->sample_regs_user);
            sample->registers = cursor_take_array(cursor, sample->n_registers, sizeof(uint64_t));
        }
    }
    if (fields & PERF_SAMPLE_STACK_USER)
        decode_stack(cursor, sample);

    /* perf may ask for fields between the two, and we never do. */
    if ((fields & PERF_SAMPLE_CGROUP) && !(fields & FIELDS_BEFORE_CGROUP))
        sample->cgroup_id = cursor_u64(cursor);
}

static void decode_mmap(const PerfLayout *layout, Cursor *cursor, PerfRecord *record)
{
    FileIdentity *identity = &record->mmap.identity;

    decode_task(cursor, record);
    record->mmap.start = cursor_u64(cursor);
    record->mmap.length = cursor_u64(cursor);
    record->mmap.offset = cursor_u64(cursor);

    if (record->type == PERF_RECORD_MMAP) {
        record->text = cursor_string(cursor);
        return;
    }

    if (layout->has_build_ids && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
        uint8_t size[4];
        cursor_read(cursor, size, sizeof size);
        cursor_read(cursor, identity->build_id, sizeof identity->build_id);
        identity->build_id_size = MIN(size[0], sizeof identity->build_id);
    } else {
        uint32_t major = cursor_u32(cursor), minor = cursor_u32(cursor);

        identity->device = makedev(major, minor);
        identity->inode = cursor_u64(cursor);
        identity->generation = cursor_u64(cursor);
    }
    cursor_u64(cursor); /* protection and flags */
    record->text = cursor_string(cursor);
}

static void decode_sideband(const PerfLayout *layout, Cursor *cursor, PerfRecord *record)
{
    uint64_t fields = layout->lacks_trailer ? 0 : layout->sample_type & TRAILER_FIELDS;
    size_t trailer_size = size_of(fields);
    if (cursor->left < trailer_size) {
        cursor_fail(cursor);
        return;
    }

    cursor->left -= trailer_size;
    Cursor trailer = cursor_make(cursor->at + cursor->left, trailer_size);
    decode_origin(fields, &trailer, record);
    record->id = cursor_u64(&trailer);

    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_mmap(layout, cursor, record);
        break;
    case PERF_RECORD_COMM:
        decode_task(cursor, record);
        record->text = cursor_string(cursor);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = cursor_u32(cursor);
        record->parent.pid = cursor_u32(cursor);
        record->tid = cursor_u32(cursor);
        record->parent.tid = cursor_u32(cursor);
        break;
    case PERF_RECORD_CGROUP:
        record->cgroup_id = cursor_u64(cursor);
        record->text = cursor_string(cursor);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(cursor);
        record->lost = cursor_u64(cursor);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = cursor_u64(cursor);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        record->deferred.cookie = cursor_u64(cursor);
        record->deferred.n_chain = cursor_u64(cursor);
        record->deferred.chain =
            cursor_take_array(cursor, record->deferred.n_chain, sizeof(uint64_t));
        break;
    default:
        break;
    }
}

int perf_record_decode(const PerfLayout *layout, const void *data, size_t size, PerfRecord *ret)
{
    Cursor cursor = cursor_make(data, size);
    struct perf_event_header header;

    cursor_read(&cursor, &header, sizeof header);
    PerfRecord record = { .type = header.type, .misc = header.misc };
    if (header.type == PERF_RECORD_SAMPLE)
        decode_sample(layout, &cursor, &record);
    else
        decode_sideband(layout, &cursor, &record);
    if (cursor.failed)
        return -EBADMSG;

    *ret = record;
    return 0;
}

uint64_t perf_record_id(const PerfLayout *layout, const void *data, size_t size)
{
    uint64_t fields = layout->sample_type;
    bool is_fixed = fields & PERF_SAMPLE_IDENTIFIER;
    Cursor cursor = cursor_make(data, size);
    struct perf_event_header header;

    cursor_read(&cursor, &header, sizeof header);
    if (!is_fixed && !(fields & PERF_SAMPLE_ID))
        return 0;
    if (header.type == PERF_RECORD_SAMPLE)
        cursor_take(&cursor, is_fixed ? 0 : size_of(fields & FIELDS_BEFORE_ID));
    else if (layout->lacks_trailer)
        return 0;
    else
        cursor_take(&cursor, cursor.left - sizeof(uint64_t) -
                                 (is_fixed ? 0 : size_of(fields & FIELDS_AFTER_ID)));
    return cursor_u64(&cursor);
}

uint64_t perf_sample_register(const PerfSample *sample, unsigned number)
{
    uint64_t bit = UINT64_C(1) << number;

    return sample->registers_mask & bit
               ? sample->registers[__builtin_popcountll(sample->registers_mask & (bit - 1))]
               : 0;
}
