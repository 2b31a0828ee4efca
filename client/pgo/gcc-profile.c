/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/gcc-profile.h"

#include "client/pgo/afdo.h"
#include "client/pgo/newer-gcc.h"
#include "client/pgo/older-gcc.h"
#include "client/pgo/producer.h"

void gcc_profile_write(SourceProfile *counts, uint32_t gcc, FILE *stream, Diagnostics *diagnostics)
{
    if (gcc < GCC_WITH_VERSION_3) {
        adapt_to_older_gcc(counts, diagnostics);
        afdo_write(counts, 2, stream);
    } else {
        adapt_to_newer_gcc(counts);
        afdo_write(counts, 3, stream);
    }
}
