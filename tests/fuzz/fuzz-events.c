/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists of events, through the parser, this machine's PMUs and libpfm. */
#include <assert.h>

#include "daemon/server/plan/resolve.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static CorePmus pmus;
    static Plan plan, again;
    _cleanup_free_ char *text = fuzz_text(data, size);
    Error error;

    if (!pmus.directory)
        pmus_read(getenv("PROFD_FUZZ_PMUS") ?: PMU_DIRECTORY, &pmus);
    if (resolve_events(&pmus, text, &plan, &error) < 0)
        return 0;

    /* A suggested grouping is made of these texts. */
    PLAN_FOREACH(event, &plan) {
        assert(resolve_events(&pmus, event->text, &again, &error) == 0 && again.n_events == 1);
        assert(again.events->codes->config[0] == event->codes->config[0]);
    }
    return 0;
}
