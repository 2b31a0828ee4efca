/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/insert-batch.h"

#define ZLIB_CONST
#include <zlib.h>

#include "client/fleet/wire.h"

#define BATCH_BYTES (16 * MIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

static void clear_recordings(InsertBatch *batch)
{
    VECTOR_FOREACH(recording, &batch->recordings) {
        vector_free(&recording->row);
        vector_free(&recording->batches);
    }
    batch->recordings.n = 0;
}

void insert_batch_done(InsertBatch *batch)
{
    clear_recordings(batch);
    vector_free(&batch->recordings);
    ARRAY_FOREACH(rows, batch->tables) {
        vector_free(&rows->data);
        vector_free(&rows->starts);
        vector_free(&rows->owners);
    }
}

static Buffer gzip(const Buffer *plain)
{
    z_stream stream = { .next_in = plain->items, .avail_in = (uInt)plain->n };
    Buffer out = {};

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();

    stream.avail_out = (uInt)deflateBound(&stream, plain->n);
    VECTOR_RESERVE(&out, stream.avail_out);
    stream.next_out = out.items;
    deflate(&stream, Z_FINISH);
    out.n = stream.total_out;
    deflateEnd(&stream);
    return out;
}

typedef struct Sending {
    InsertBatch *batch;
    FleetTable table;
} Sending;

static int try_to_send(void *userdata, Error *error)
{
    const Sending *sending = userdata;
    InsertBatch *batch = sending->batch;
    TableRows *rows = &batch->tables[sending->table];
    uint64_t id;

    arc4random_buf(&id, sizeof id);
    VECTOR_FOREACH(start, &rows->starts)
        memcpy(rows->data.items + *start, &id, sizeof id);

    _cleanup_free_ char *sql = schema_insert(batch->server->database, sending->table);
    _cleanup_vector_ Buffer body = gzip(&rows->data);

    int r = clickhouse_run(batch->server, &(ClickHouseQuery){ sql, .gzipped_rows = &body }, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(owner, &rows->owners)
        VECTOR_PUSH(&batch->recordings.items[*owner].batches, id);
    batch->bytes_sent += body.n;
    batch->has_sent = true;
    batch->on_progress(batch->userdata);
    return 0;
}

static void send_batch(InsertBatch *batch, FleetTable table)
{
    TableRows *rows = &batch->tables[table];

    if (batch->failure == 0 && rows->data.n > 0)
        batch->failure = clickhouse_retry(batch->retries, try_to_send, &(Sending){ batch, table },
                                          &batch->error);
    rows->data.n = rows->starts.n = rows->owners.n = 0;
}

void insert_batch_begin_recording(InsertBatch *batch, uint64_t key, uint16_t day)
{
    VECTOR_PUSH(&batch->recordings, {});
    batch->key = key;
    batch->day = day;
}

static Buffer *put_owner(const InsertBatch *batch, Buffer *row)
{
    WIRE_PUT(row, uint64_t, batch->key);
    WIRE_PUT(row, uint16_t, batch->day);
    return row;
}

Buffer *insert_batch_add_row(InsertBatch *batch, FleetTable table)
{
    TableRows *rows = &batch->tables[table];
    uint32_t owner = (uint32_t)batch->recordings.n - 1;

    if (rows->data.n >= BATCH_BYTES)
        send_batch(batch, table);
    if (rows->owners.n == 0 || rows->owners.items[rows->owners.n - 1] != owner)
        VECTOR_PUSH(&rows->owners, owner);

    VECTOR_PUSH(&rows->starts, rows->data.n);
    WIRE_PUT(&rows->data, uint64_t, 0);
    return put_owner(batch, &rows->data);
}

Buffer *insert_batch_end_recording(InsertBatch *batch)
{
    return put_owner(batch, &batch->recordings.items[batch->recordings.n - 1].row);
}

int insert_batch_commit(InsertBatch *batch, bool is_due, Error *error)
{
    Buffer *rows = &batch->tables[TABLE_RECORDINGS].data;
    uint64_t n = 0;

    if (!is_due && !batch->has_sent && batch->failure == 0)
        return 0;

    for (FleetTable table = 0; table < TABLE_RECORDINGS; table++)
        send_batch(batch, table);
    VECTOR_FOREACH(recording, &batch->recordings)
        if (recording->row.n > 0) {
            buffer_append(rows, recording->row.items, recording->row.n);
            wire_put_array(rows, recording->batches.items, recording->batches.n, sizeof(uint64_t));
            n++;
        }
    send_batch(batch, TABLE_RECORDINGS);
    clear_recordings(batch);
    batch->has_sent = false;

    if (batch->failure < 0)
        *error = batch->error;
    else
        batch->n_visible += n;
    return batch->failure;
}
