/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports the text profile that clang's -fprofile-sample-use reads. */
#include "client/formats/exporter.h"
#include "client/pgo/diagnostics.h"
#include "client/pgo/lines.h"
#include "client/pgo/llvm-text.h"

int export_llvm(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};
    _cleanup_(source_profile_done) SourceProfile counts = {};

    int r = training_load(&training, &spec->binaries, profile, error)
                ?: lines_count(&counts, &training, READER_LLVM, error);
    if (r < 0)
        return r;

    llvm_text_write(&counts, training_has_branch_stacks(&training), output->stream);
    training_summarize(&training);
    return 0;
}
