/* What a selection of recordings says about some programs: a count for each address. A program is
 * known by its identity, so it may have run under any name and from any folder. */
#pragma once

#include "client/analysis/profile.h"
#include "client/feedback/program.h"

typedef struct AddressCount {
    uint64_t address; /* the linker's */
    uint64_t count;   /* never zero */
} AddressCount;

typedef struct TrainedProgram {
    Program *program;
    VECTOR(AddressCount) counts; /* ascending */
    uint64_t samples;

    /* Private. */
    Map weights; /* by address */
} TrainedProgram;

/* A zeroed one is empty. */
typedef struct Training {
    VECTOR(TrainedProgram) programs;

    /* Private. */
    Profile profile;
    VECTOR(uint64_t) samples_by_object;
    uint64_t samples, weight; /* in the programs */
} Training;

/* Fails unless each of the options' binaries has samples, and then lists those that do. */
int training_load(Training *training, const Options *options, Selection *selection, Error *error);
void training_done(Training *training);

/* Says on stderr what the profile rests on, and warns if that is little. */
void training_summarize(Training *training);
