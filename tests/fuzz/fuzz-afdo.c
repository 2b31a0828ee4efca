/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile for GCC, as profile_merger takes it. What is written from it must be read again. */
#include <assert.h>

#include "client/pgo/afdo.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_(source_profile_done) SourceProfile profile = {}, again = {};
    _cleanup_free_ char *written = NULL;
    Error error;

    int version = afdo_read(&profile, data, size, &error);
    if (version < 0 || source_profile_finish(&profile) == 0)
        return 0;

    FILE *stream = MUST(open_memstream(&written, &size));
    afdo_write(&profile, (uint32_t)version, stream);
    fclose(stream);

    int r = afdo_read(&again, written, size, &error);
    assert(r == version);
    return 0;
}
