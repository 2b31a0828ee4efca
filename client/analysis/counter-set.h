/* The counts of one recording, or of one interval of it, and the figures that follow from them. */
#pragma once

#include "common/recording/reader.h"

typedef struct SheetEvent {
    char *name;
    char *reason; /* why it read nothing, or NULL */
    bool is_clock, is_unsupported, has_problem;
    uint32_t group; /* counts from 1; zero if it is in none */
} SheetEvent;

/* One event's, on one CPU or on all. */
typedef struct Figure {
    uint32_t event; /* an index */
    int32_t cpu;
    const char *status;  /* COUNT_COUNTED and so on; the rest is zero unless it is that */
    uint64_t raw, value; /* as counted; scaled to the whole time */
    double running;      /* the share of the time for which it counted */
    double spread;       /* over several runs: the standard error, as a share of the value */
} Figure;

typedef struct Sheet {
    VECTOR(SheetEvent) events;
    CountRows rows;
    bool per_cpu, has_idle_time; /* the scope is whole CPUs, whose clocks run when they are idle */
    bool is_unread;              /* the recording runs, or was cut short, and has no reading */
    uint64_t elapsed_usec, cpu_nsec;
    double elapsed_spread;
    VECTOR(Figure) figures; /* in order of event, and then of CPU */
} Sheet;

void sheet_done(Sheet *sheet);

/* Neither makes the figures. */
void sheet_from_recording(const RecordingReader *recording, Sheet *ret);
int sheet_from_reply(json_object *reply, const RecordingInfo *info, Sheet *ret, Error *error);

/* Of what was counted since EARLIER, which may be NULL. */
void sheet_make_figures(Sheet *sheet, const Sheet *earlier);

/* Replaces the last sheet's figures and times with the means of all N. */
void sheet_average(Sheet *sheets, size_t n);

static inline bool figure_is_counted(const Figure *figure)
{
    return streq(figure->status, COUNT_COUNTED);
}
