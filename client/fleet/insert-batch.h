/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gathers the rows of recordings into batches of bounded size, and sends them. ClickHouse copes
 * badly with many small INSERTs, so one batch can hold rows of several recordings. */
#pragma once

#include "client/fleet/schema.h"

typedef struct PendingRecording {
    Buffer row; /* its own, up to `batches`; empty until all its other rows have been added */
    VECTOR(uint64_t) batches;
} PendingRecording;

typedef struct TableRows {
    Buffer data;
    VECTOR(size_t) starts; /* of each row */
    IdVector owners;       /* indexes of those that have rows in it */
} TableRows;

/* Set the first four members, and zero the rest. */
typedef struct InsertBatch {
    ClickHouse *server;
    uint64_t retries;
    void (*on_progress)(void *userdata);
    void *userdata;

    uint64_t n_visible, bytes_sent;

    /* Private. */
    TableRows tables[N_FLEET_TABLES];
    VECTOR(PendingRecording) recordings;
    uint64_t key;
    uint16_t day;
    bool has_sent; /* since the last commit */
    int failure;
    Error error;
} InsertBatch;

void insert_batch_done(InsertBatch *batch);

/* One that is begun and never ended stays invisible. */
void insert_batch_begin_recording(InsertBatch *batch, uint64_t key, uint16_t day);

/* Starts a row with its batch, recording and day. The caller appends the other columns. */
Buffer *insert_batch_add_row(InsertBatch *batch, FleetTable table);

/* The same for the recording's own row, which has no batch, and gets its last column from us. */
Buffer *insert_batch_end_recording(InsertBatch *batch);

/* Sends all, and so makes the ended recordings visible. Unless IS_DUE, only if a part of them has
 * gone already. Returns the first failure of any batch. */
int insert_batch_commit(InsertBatch *batch, bool is_due, Error *error);
