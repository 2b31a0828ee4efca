/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has profd-collector add up the resources that the processes of a recording of counts use. Such a
 * recording takes no records from it. Its counts do not depend on these totals, so a failure only
 * leaves them out. */
#pragma once

#include "daemon/sampler/target.h"

/* Call this as root. Returns whether the totals are being kept. */
bool usage_totals_start(const Job *job, const Target *target);

bool usage_totals_set_paused(bool is_paused);

/* Appends a STREAM_TOTALS to OUT. */
void usage_totals_read(Buffer *out);
