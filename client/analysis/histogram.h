/* Sums a profile by one key. */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

typedef enum TallyKey {
    TALLY_FUNCTION,
    TALLY_LINE, /* or the function, where that is not known */
    TALLY_OBJECT,
    TALLY_PROCESS, /* all of one name; its total has their descendants too */
    TALLY_THREAD,
    TALLY_CPU,
    TALLY_GROUP, /* by the selection's grouping */
    TALLY_USER,
    TALLY_UNIT,
    TALLY_CGROUP,
} TallyKey;

typedef struct TallyRow {
    Amounts *by_event;
    const char *name; /* NULL for a CPU */
    uint32_t object;  /* of a function or an object; zero if it has none */
    uint32_t function, file, line;
    uint32_t processes; /* of this name that have samples; `pid` is set if there is one */
    uint32_t pid, tid, cpu;
    bool has_uid;
    uint32_t uid;
} TallyRow;

/* Names stay valid as long as both the tally and its profile. */
typedef struct Tally {
    VECTOR(TallyRow) rows;
    TallyKey key;
    size_t n_events;
    Amount all[LIMIT_EVENTS];

    /* Private. */
    size_t event; /* that is being added, from 0 */
    Map row_by_code;
    Map counted; /* by row and pid, of processes that can have several rows in the file */
    Interner names;
    IdVector depths; /* by row: how often it is on the path being walked */
} Tally;

/* Reads the whole profile. The rows are in no order. */
int tally_profile(Profile *profile, TallyKey key, Tally *ret, Error *error);
void tally_done(Tally *tally);

/* The same a recording at a time. Rows then keep their places, and `all` is not filled in. */
void tally_begin(Profile *profile, TallyKey key, Tally *ret);
void tally_add_recording(Tally *tally, Profile *profile);

/* The heaviest first. */
void tally_sort(Tally *tally, bool by_total);

/* By the first event's total. */
void tally_drop_below(Tally *tally, uint64_t weight);
