#include "common/pipeline/decode.h"

#include "common/base/cursor.h"

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define KNOWN_FIELDS                                                                               \
    (TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |                \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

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

    if (fields & PERF_SAMPLE_CALLCHAIN) {
        sample->n_chain = cursor_u64(cursor);
        sample->chain = cursor_take_array(cursor, sample->n_chain, sizeof(uint64_t));
    }
    if (fields & PERF_SAMPLE_REGS_USER) {
        sample->registers_abi = cursor_u64(cursor);
        if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_NONE) {
            sample->n_registers = __builtin_popcountll(layout->sample_regs_user);
            sample->registers = cursor_take_array(cursor, sample->n_registers, sizeof(uint64_t));
        }
    }
    if (fields & PERF_SAMPLE_STACK_USER)
        decode_stack(cursor, sample);
}

static void decode_mmap(Cursor *cursor, PerfRecord *record)
{
    FileIdentity *identity = &record->mmap.identity;

    decode_task(cursor, record);
    record->mmap.start = cursor_u64(cursor);
    record->mmap.length = cursor_u64(cursor);
    record->mmap.offset = cursor_u64(cursor);

    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size[4];
        cursor_read(cursor, size, sizeof size);
        cursor_read(cursor, identity->build_id, sizeof identity->build_id);
        identity->build_id_size = MIN(size[0], sizeof identity->build_id);
    } else {
        cursor_u64(cursor); /* the device, which stat() contradicts on btrfs and overlayfs */
        identity->inode = cursor_u64(cursor);
        identity->generation = cursor_u64(cursor);
    }
    cursor_u64(cursor); /* protection and flags */
    record->text = cursor_string(cursor);
}

static void decode_sideband(const PerfLayout *layout, Cursor *cursor, PerfRecord *record)
{
    size_t trailer_size = 8 * (size_t)__builtin_popcountll(layout->sample_type & TRAILER_FIELDS);
    if (cursor->left < trailer_size) {
        cursor_fail(cursor);
        return;
    }

    cursor->left -= trailer_size;
    Cursor trailer = cursor_make(cursor->at + cursor->left, trailer_size);
    decode_origin(layout->sample_type, &trailer, record);
    record->id = cursor_u64(&trailer);

    switch (record->type) {
    case PERF_RECORD_MMAP2:
        decode_mmap(cursor, record);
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
    case PERF_RECORD_LOST:
        cursor_u64(cursor);
        record->lost = cursor_u64(cursor);
        break;
    default:
        break;
    }
}

int perf_record_decode(const PerfLayout *layout, const void *data, size_t size, PerfRecord *ret)
{
    Cursor cursor = cursor_make(data, size);
    struct perf_event_header header;

    if (layout->sample_type & ~(uint64_t)KNOWN_FIELDS)
        return -EOPNOTSUPP;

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
