/* Which of a recording's samples a view gets: by whose they are, when and where they were taken,
 * and what code they are in. */
#pragma once

#include "client/analysis/detail.h"
#include "client/analysis/names.h"

/* A zeroed one passes all but the idle. Of each list, one must match. */
typedef struct Sieve {
    bool has_uid, keeps_idle;
    uint32_t uid;
    char *unit, *cgroup;
    uint64_t since_usec, until_usec; /* since 1970 */
    uint64_t from_usec, to_usec;     /* since the recording started */
    IdVector cpus;
    Texts processes, threads; /* numbers, or patterns for names */
    Texts binaries;           /* identities, or patterns for paths or file names */
    Texts functions;          /* patterns */
} Sieve;

void sieve_done(Sieve *sieve);

/* Whether it asks whose a sample is. */
bool sieve_needs_origins(const Sieve *sieve);

/* Whether it asks anything that needs more than the recording's description to answer. */
bool sieve_splits_recordings(const Sieve *sieve);

/* What it asks of a sample. A number among its patterns is a pid or a tid. */
Detail sieve_detail(const Sieve *sieve);

/* By thread, from 0 for the unattributed. The caller frees it. */
bool *sieve_pass_threads(const Sieve *sieve, const RecordingReader *recording);

/* The times that pass, from START up to END, in the recording's terms. */
typedef struct Window {
    uint64_t start, end;
} Window;

Window sieve_window(const Sieve *sieve, const RecordingReader *recording);

bool sieve_passes_object(const Sieve *sieve, const ProfileObject *object);
bool sieve_passes_function(const Sieve *sieve, const Names *names, uint32_t function);
