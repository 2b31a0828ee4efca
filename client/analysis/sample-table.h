/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* All of a profile's samples in memory, each with its time, thread and stack, for the outputs that
 * show samples over time. Ids count from 1 and hold for the whole profile. */
#pragma once

#include "client/analysis/profile.h"
#include "client/analysis/sample-bins.h"

/* What tells two frames of one function apart. */
typedef enum FrameDetail {
    FRAMES_BY_FUNCTION,
    FRAMES_BY_LINE,
    FRAMES_BY_ADDRESS,
} FrameDetail;

typedef struct TableFrame {
    Frame place;            /* it has a file and a line only with FRAMES_BY_LINE */
    uint64_t offset;        /* in the binary's file; this and the next need FRAMES_BY_ADDRESS */
    uint64_t symbol_offset; /* or NO_SYMBOL */
} TableFrame;

#define NO_SYMBOL UINT64_MAX

/* A thread under one name, in one program. */
typedef struct TableThread {
    uint32_t recording; /* its index among those that were read */
    uint32_t process;   /* the id of the process's row in that recording */
    uint32_t pid, tid;
    uint32_t task; /* the last TableThread of this thread, which may have been renamed */
    const char *name, *program;
    const char *title;   /* of the process, as from command_line_title() */
    const char *group;   /* see grouping.h; NULL without a grouping */
    uint64_t start, end; /* these include all its samples */
    bool is_shown;       /* it has samples, or passes the filter of tasks and times */
} TableThread;

typedef struct TableEvent {
    const char *name;
    EventKind kind;
} TableEvent;

/* Set the members of the first paragraph as needed, and zero the rest. */
typedef struct SampleTable {
    FrameDetail frame_detail;
    bool marks_thread_states; /* off-CPU stacks end in "[waiting]" or "[preempted]" */
    bool weighs_time;         /* each weight is nanoseconds, whatever the event counts */
    bool has_all_events;      /* unless the selection names one, or the recordings differ in them */
    bool omits_threads;
    uint64_t origin_usec; /* when time zero was, since 1970; zero for the first recording's start */
    SampleBins bins;      /* they need `origin_usec` */

    VECTOR(TableEvent) events;
    VECTOR(TableThread) threads;
    VECTOR(TableFrame) frames;
    VECTOR(SegmentNode) nodes;
    Samples samples; /* each has a stack, if only a mark such as "[unknown]" */

    /* Private. */
    Interner texts;
    Map details, frame_by_detail, node_by_frame;
} SampleTable;

/* Reads the whole profile into a table without samples. They are in no order. */
int sample_table_read(SampleTable *table, Profile *profile, Error *error);
void sample_table_done(SampleTable *table);

void sample_table_sort_by_time(SampleTable *table);

/* The samples of one thread under all its names, in order of time. */
typedef struct TaskSamples {
    const TableThread *thread;
    const SegmentSample *items;
    size_t n;
    uint64_t weight;
} TaskSamples;

typedef VECTOR(TaskSamples) Tasks;

/* Gives each sample of a table with one event its thread's `task` as its thread, and returns the
 * tasks that have samples, the heaviest first. */
Tasks sample_table_split_by_task(SampleTable *table);

/* ID is zero for unattributed samples, which have a thread of that name. */
const TableThread *sample_table_thread(const SampleTable *table, uint32_t id);

/* Returns a title such as "cc1 parser.c (4321)" or "server: worker (4325)". The caller frees it. */
char *task_title(const TableThread *thread);

/* Replaces PATH with the nodes of a stack, the innermost first. */
void sample_table_path(const SampleTable *table, uint32_t stack, IdVector *path);

static inline const TableFrame *sample_table_frame_of(const SampleTable *table, uint32_t node)
{
    return &table->frames.items[table->nodes.items[node - 1].frame - 1];
}
