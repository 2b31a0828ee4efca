/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A call, from its bytes to the job that a Start would give its helpers. */
#include <assert.h>

#include "daemon/server/api/methods.h"
#include "daemon/server/plan/planner.h"
#include "tests/fuzz/fuzz.h"

static const Config *get_config(void)
{
    static Config config;
    char settings[] = "";
    Error error;

    if (!config.ring_memory_per_user) {
        int r = config_parse("settings", settings, 0, &config, &error);
        assert(r == 0);
    }
    return &config;
}

static void read_start(json_object *parameters)
{
    PlanContext context = { get_config(), &(Peer){ .uid = 1000 }, .has_emulator = true,
                            .ring_bytes_left = GIB, .unit_cgroup = "/" };
    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    _cleanup_(info_done) RecordingInfo stored = {};
    StartSpec spec;
    Error error;

    if (start_spec_parse(parameters, &spec, &error) < 0 ||
        plan_request(&spec, &context, &request, &error) < 0)
        return;

    const Plan *plan = &request.job->plan;
    assert(plan->n_events > 0 && plan->n_events <= LIMIT_EVENTS);
    assert(plan->stack_bytes <= LIMIT_STACK_BYTES);

    /* The catalog must be able to read whatever is admitted. */
    _cleanup_json_ json_object *json = info_to_json(&request.info);
    assert(info_parse(json_format(json), &stored) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(varlink_call_done) VarlinkCall call = {};
    _cleanup_(info_done) RecordingInfo info = {};
    Error error;

    if (varlink_parse_call(text, strlen(text), &call, &error) < 0)
        return 0;

    if (!varlink_check_parameters(call.parameters, method_start.parameters))
        read_start(call.parameters);
    if (info_from_json(call.parameters, &info) == 0)
        json_object_put(info_to_json(&info));
    return 0;
}
