/* Gathers the rows of recordings into batches of bounded size, and sends them. ClickHouse copes
 * badly with many small INSERTs, so one batch can hold rows of several recordings. */
#pragma once

#include "client/fleet/schema.h"

typedef struct Outgoing {
    Buffer row; /* its own, up to `batches`; empty until all its other rows have been added */
    VECTOR(uint64_t) batches;
} Outgoing;

typedef struct Batch {
    Buffer rows;
    VECTOR(size_t) starts; /* of each row */
    IdVector owners;       /* indexes of those that have rows in it */
} Batch;

/* Set the first four members, and zero the rest. */
typedef struct Outbox {
    ClickHouse *server;
    uint64_t retries;
    void (*on_progress)(void *userdata);
    void *userdata;

    uint64_t n_visible, bytes_sent;

    /* Private. */
    Batch batches[N_FLEET_TABLES];
    VECTOR(Outgoing) recordings;
    uint64_t key;
    uint16_t day;
    bool has_sent; /* since the last commit */
    int failure;
    Error error;
} Outbox;

void outbox_done(Outbox *outbox);

/* One that is begun and never ended stays invisible. */
void outbox_begin_recording(Outbox *outbox, uint64_t key, uint16_t day);

/* Starts a row with its batch, recording and day. The caller appends the other columns. */
Buffer *outbox_add_row(Outbox *outbox, FleetTable table);

/* The same for the recording's own row, which has no batch, and gets its last column from us. */
Buffer *outbox_end_recording(Outbox *outbox);

/* Sends all, and so makes the ended recordings visible. Unless IS_DUE, only if a part of them has
 * gone already. Returns the first failure of any batch. */
int outbox_commit(Outbox *outbox, bool is_due, Error *error);
