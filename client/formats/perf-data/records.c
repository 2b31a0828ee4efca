/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/records.h"

#include "common/elf/file-hash.h"

#define UNPACK_BYTES (256 * KIB)

/* Old versions of perf mark no rounds. Past this, the older half is taken to be in order. */
#define HELD_BYTES_MAX (256 * MIB)

void perf_records_done(PerfRecords *records)
{
    VECTOR_FOREACH(held, &records->held)
        free(held->raw);
    vector_free(&records->held);
    vector_free(&records->plain);
    ZSTD_freeDStream(records->unpacker);
}

/* Empty, with CURSOR as it was, unless a whole record is there. */
static Cursor take_record(Cursor *cursor)
{
    struct perf_event_header header;
    Cursor start = *cursor;

    cursor_read(&start, &header, sizeof header);
    if (header.size < sizeof header || header.size > cursor->left)
        return (Cursor){};
    return cursor_make(cursor_take(cursor, header.size), header.size);
}

static bool is_torn(Cursor rest)
{
    struct perf_event_header header;
    size_t left = rest.left;

    cursor_read(&rest, &header, sizeof header);
    return left > 0 && (rest.failed || header.size > left);
}

/* All compressed records are one stream, so a record can span two of them. */
static int unpack(PerfRecords *records, Error *error)
{
    Buffer *plain = &records->plain;

    VECTOR_RESERVE(plain, UNPACK_BYTES);
    plain->n -= records->plain_used;
    memmove(plain->items, plain->items + TAKE_VALUE(records->plain_used, 0), plain->n);
    records->unpacker = records->unpacker ?: MUST(ZSTD_createDStream());

    ZSTD_outBuffer out = { plain->items + plain->n, UNPACK_BYTES, 0 };
    if (plain->n > UINT16_MAX ||
        ZSTD_isError(ZSTD_decompressStream(records->unpacker, &out, &records->packed)))
        return perf_damaged(error, "its compressed records");

    plain->n += out.pos;
    records->has_more_packed = records->packed.pos < records->packed.size || out.pos == out.size;
    return 0;
}

/* Returns 1 if the record is for others to read. */
static int open_wrapper(PerfRecords *records, Cursor record)
{
    struct perf_event_header header;

    cursor_read(&record, &header, sizeof header);
    if (header.type == RECORD_TRACING_DATA) {
        cursor_take(&records->data, cursor_u32(&record));
    } else if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED_PADDED) {
        uint64_t size = header.type == RECORD_COMPRESSED ? UINT64_MAX : cursor_u64(&record);

        records->packed = (ZSTD_inBuffer){ record.at, MIN(size, record.left), 0 };
        records->has_more_packed = true;
    } else {
        return 1;
    }
    return 0;
}

/* In the file's order. *RET is not aligned. */
static int read_record(PerfRecords *records, Cursor *ret, Error *error)
{
    for (;;) {
        size_t left = records->plain.n - records->plain_used;
        Cursor plain = cursor_make(left ? records->plain.items + records->plain_used : NULL, left);

        *ret = take_record(&plain);
        records->plain_used += ret->left;
        if (ret->left > 0)
            return 1;

        if (records->has_more_packed) {
            int r = unpack(records, error);
            if (r < 0)
                return r;
            continue;
        }

        *ret = take_record(&records->data);

        /* A stream has no size, so only a torn last record shows that its writer was killed. */
        if (ret->left == 0 && records->metadata->is_stream && is_torn(records->data))
            records->metadata->is_unfinished = true;
        if (ret->left == 0)
            return (records->data.left == 0 && !records->data.failed) ||
                           records->metadata->is_unfinished
                       ? 0
                       : perf_damaged(error, "its samples");
        if (open_wrapper(records, *ret))
            return 1;
    }
}

static int compare_held(const void *left, const void *right)
{
    const HeldRecord *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->number, b->number);
}

static void release_until(PerfRecords *records, uint64_t time)
{
    VECTOR_SORT(&records->held, compare_held);
    records->n_ready = VECTOR_UPPER_BOUND(&records->held, time, time);
}

static int hold(PerfRecords *records, Cursor bytes, Error *error)
{
    _cleanup_free_ struct perf_event_header *raw = must_calloc(1, bytes.left);
    PerfRecord record;

    cursor_read(&bytes, raw, bytes.left);
    if (raw->type == RECORD_ROUND)
        release_until(records, TAKE_VALUE(records->newest_of_last_round, records->newest));
    if (raw->type >= RECORD_ATTR)
        return perf_read_metadata_record(records->metadata, raw, error);

    int r = perf_metadata_decode(records->metadata, raw, &record, error);
    if (r < 0)
        return r;

    records->newest = MAX(records->newest, record.time);
    records->held_bytes += raw->size + sizeof(HeldRecord);
    VECTOR_PUSH(&records->held, { record.time, records->n_read++, TAKE_PTR(raw) });
    if (records->metadata->events.items->layout.lacks_trailer) {
        records->n_ready = records->held.n;
    } else if (records->held_bytes > HELD_BYTES_MAX) {
        release_until(records, UINT64_MAX);
        records->n_ready /= 2;
    }
    return 0;
}

static void drop_taken(PerfRecords *records)
{
    HeldRecord *held = records->held.items;

    for (size_t i = 0; i < records->n_taken; i++) {
        records->held_bytes -= held[i].raw->size + sizeof *held;
        free(held[i].raw);
    }
    records->held.n -= records->n_taken;
    memmove(held, held + records->n_taken, records->held.n * sizeof *held);
    records->n_taken = records->n_ready = 0;
}

int perf_records_next(PerfRecords *records, const struct perf_event_header **ret, Error *error)
{
    if (records->n_taken > 0 && records->n_taken == records->n_ready)
        drop_taken(records);

    while (records->n_ready == 0) {
        Cursor bytes;

        int r = read_record(records, &bytes, error);
        if (r == 0 && records->held.n == 0)
            return 0;
        if (r == 0)
            release_until(records, UINT64_MAX);
        if (r > 0)
            r = hold(records, bytes, error);
        if (r < 0)
            return r;
    }

    *ret = records->held.items[records->n_taken++].raw;
    return 1;
}

uint64_t perf_survey_code_end(const PerfSurvey *survey, const char *path, const PerfMmap *mmap)
{
    return MAX(map_get(&survey->code_ends, file_hash(path, &mmap->identity, 0)),
               mmap->offset + mmap->length);
}

static int survey_record(PerfMetadata *metadata, const struct perf_event_header *raw,
                         PerfSurvey *survey, Error *error)
{
    PerfRecord record;

    if (raw->type >= RECORD_ATTR)
        return perf_read_metadata_record(metadata, raw, error);

    int event = perf_metadata_decode(metadata, raw, &record, error);
    if (event < 0)
        return event;

    if (record.type == PERF_RECORD_SAMPLE) {
        VECTOR_EXTEND(&survey->sampled, metadata->events.n);
        survey->sampled.items[event] = true;
    }
    if (record.type == PERF_RECORD_MMAP2 && !(record.misc & PERF_RECORD_MISC_MMAP_DATA)) {
        file_versions_add(&survey->versions, record.text, &record.mmap.identity, record.time);
        map_put(&survey->code_ends, file_hash(record.text, &record.mmap.identity, 0),
                perf_survey_code_end(survey, record.text, &record.mmap));
    }
    if (record.time > 0 && (survey->first_time == 0 || record.time < survey->first_time))
        survey->first_time = record.time;
    survey->last_time = MAX(survey->last_time, record.time);
    return 0;
}

int perf_survey(const void *file, size_t size, PerfSurvey *survey, Error *error)
{
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_(perf_metadata_done) PerfMetadata metadata = { .info = &info };
    _cleanup_(perf_records_done) PerfRecords records = { .metadata = &metadata };
    _cleanup_free_ struct perf_event_header *aligned = must_calloc(1, UINT16_MAX);
    Cursor bytes;

    info_init(&info);
    int r = perf_read_header(&metadata, file, size, &records.data, error);
    while (r == 0 && (r = read_record(&records, &bytes, error)) > 0) {
        cursor_read(&bytes, aligned, bytes.left);
        r = survey_record(&metadata, aligned, survey, error);
    }
    return r;
}

void perf_survey_done(PerfSurvey *survey)
{
    vector_free(&survey->sampled);
    file_versions_done(&survey->versions);
    map_free(&survey->code_ends);
}
