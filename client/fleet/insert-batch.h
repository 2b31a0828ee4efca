/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gathers the rows of recordings into batches of bounded size, and sends them. ClickHouse copes
 * badly with many small INSERTs, so one batch can hold rows of several recordings. */
#pragma once

#include "client/fleet/schema.h"

typedef struct PendingRecording {
    Buffer row; /* its row of `recordings`, without `batches`; empty until it is ended */
    VECTOR(uint64_t) batches;
} PendingRecording;

typedef struct TableRows {
    Buffer data;
    VECTOR(size_t) starts; /* the offset of each row in `data` */
    IdVector owners;       /* the indexes of the pending recordings that have rows in `data` */
} TableRows;

/* Set `server`, `retries`, `on_progress` and `userdata`, and zero the rest. */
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
    bool has_sent; /* some rows have been sent since the last commit */
    int failure;
    Error error;
} InsertBatch;

void insert_batch_done(InsertBatch *batch);

/* Starts a recording. Readers never see a recording that is begun but not ended. */
void insert_batch_begin_recording(InsertBatch *batch, uint64_t key, uint16_t day);

/* Starts a row of the current recording with the columns `batch`, `recording` and `day`. The caller
 * appends the other columns to the returned buffer. */
Buffer *insert_batch_add_row(InsertBatch *batch, FleetTable table);

/* Ends the current recording, and starts its row of the table `recordings` with the columns
 * `recording` and `day`. The caller appends the others, except for the last, `batches`, which
 * insert_batch_commit() adds. */
Buffer *insert_batch_end_recording(InsertBatch *batch);

/* Sends all pending rows, which makes the ended recordings visible to readers. Without IS_DUE, it
 * does so only if some rows have been sent since the last commit. Returns the first failure of any
 * INSERT. */
int insert_batch_commit(InsertBatch *batch, bool is_due, Error *error);
