/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/usage-totals.h"

#include "common/base/alloc.h"
#include "daemon/sampler/collector-client.h"
#include "daemon/sampler/membership.h"
#include "daemon/sampler/traced-records.h"

bool usage_totals_start(const Job *job, const Target *target)
{
    _cleanup_(members_done) Members members = {};

    return collector_open(job, target, &(CollectorCall){}) == 0 &&
           membership_attach(job, target, &members) == 0 &&
           collector_call(&(CollectorCall){ .type = COLLECT_START }) == 0;
}

bool usage_totals_set_paused(bool is_paused)
{
    return collector_call(&(CollectorCall){ .type = COLLECT_SET_PAUSED, .value = is_paused }) == 0;
}

void usage_totals_read(Buffer *out)
{
    CollectorCall call = { .type = COLLECT_SWEEP };

    if (collector_call(&call) == 0)
        traced_totals_take(&call.reply.counters, 0, out);
}
