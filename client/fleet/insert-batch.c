#include "client/fleet/insert-batch.h"

#define ZLIB_CONST
#include <zlib.h>

#include "client/fleet/wire.h"

#define BATCH_BYTES (16 * MIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

static void clear_recordings(Outbox *outbox)
{
    VECTOR_FOREACH(recording, &outbox->recordings) {
        vector_free(&recording->row);
        vector_free(&recording->batches);
    }
    outbox->recordings.n = 0;
}

void outbox_done(Outbox *outbox)
{
    clear_recordings(outbox);
    vector_free(&outbox->recordings);
    ARRAY_FOREACH(batch, outbox->batches) {
        vector_free(&batch->rows);
        vector_free(&batch->starts);
        vector_free(&batch->owners);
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
    Outbox *outbox;
    FleetTable table;
} Sending;

static int try_to_send(void *userdata, Error *error)
{
    const Sending *sending = userdata;
    Outbox *outbox = sending->outbox;
    Batch *batch = &outbox->batches[sending->table];
    uint64_t id;

    arc4random_buf(&id, sizeof id);
    VECTOR_FOREACH(start, &batch->starts)
        memcpy(batch->rows.items + *start, &id, sizeof id);

    _cleanup_free_ char *sql = schema_insert(outbox->server->database, sending->table);
    _cleanup_vector_ Buffer body = gzip(&batch->rows);

    int r = clickhouse_run(outbox->server, &(Query){ sql, .gzipped_rows = &body }, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(owner, &batch->owners)
        VECTOR_PUSH(&outbox->recordings.items[*owner].batches, id);
    outbox->bytes_sent += body.n;
    outbox->has_sent = true;
    outbox->on_progress(outbox->userdata);
    return 0;
}

static void send_batch(Outbox *outbox, FleetTable table)
{
    Batch *batch = &outbox->batches[table];

    if (outbox->failure == 0 && batch->rows.n > 0)
        outbox->failure = clickhouse_retry(outbox->retries, try_to_send,
                                           &(Sending){ outbox, table }, &outbox->error);
    batch->rows.n = batch->starts.n = batch->owners.n = 0;
}

void outbox_begin_recording(Outbox *outbox, uint64_t key, uint16_t day)
{
    VECTOR_PUSH(&outbox->recordings, {});
    outbox->key = key;
    outbox->day = day;
}

static Buffer *put_owner(const Outbox *outbox, Buffer *row)
{
    WIRE_PUT(row, uint64_t, outbox->key);
    WIRE_PUT(row, uint16_t, outbox->day);
    return row;
}

Buffer *outbox_add_row(Outbox *outbox, FleetTable table)
{
    Batch *batch = &outbox->batches[table];
    uint32_t owner = (uint32_t)outbox->recordings.n - 1;

    if (batch->rows.n >= BATCH_BYTES)
        send_batch(outbox, table);
    if (batch->owners.n == 0 || batch->owners.items[batch->owners.n - 1] != owner)
        VECTOR_PUSH(&batch->owners, owner);

    VECTOR_PUSH(&batch->starts, batch->rows.n);
    WIRE_PUT(&batch->rows, uint64_t, 0);
    return put_owner(outbox, &batch->rows);
}

Buffer *outbox_end_recording(Outbox *outbox)
{
    return put_owner(outbox, &outbox->recordings.items[outbox->recordings.n - 1].row);
}

int outbox_commit(Outbox *outbox, bool is_due, Error *error)
{
    Buffer *rows = &outbox->batches[TABLE_RECORDINGS].rows;
    uint64_t n = 0;

    if (!is_due && !outbox->has_sent && outbox->failure == 0)
        return 0;

    for (FleetTable table = 0; table < TABLE_RECORDINGS; table++)
        send_batch(outbox, table);
    VECTOR_FOREACH(recording, &outbox->recordings)
        if (recording->row.n > 0) {
            buffer_append(rows, recording->row.items, recording->row.n);
            wire_put_array(rows, recording->batches.items, recording->batches.n, sizeof(uint64_t));
            n++;
        }
    send_batch(outbox, TABLE_RECORDINGS);
    clear_recordings(outbox);
    outbox->has_sent = false;

    if (outbox->failure < 0)
        *error = outbox->error;
    else
        outbox->n_visible += n;
    return outbox->failure;
}
