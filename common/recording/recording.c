/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/recording.h"

void recording_done(Recording *recording)
{
    info_done(&recording->info);
    vector_free(&recording->events);
    vector_free(&recording->rates);
    vector_free(&recording->counts);
    vector_free(&recording->problems);
    vector_free(&recording->binaries);
    vector_free(&recording->program_headers);
    vector_free(&recording->processes);
    vector_free(&recording->threads);
    vector_free(&recording->pauses);
    vector_free(&recording->usage);
    vector_free(&recording->history);
}
