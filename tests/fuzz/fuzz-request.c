/* A call, from its bytes to the job that a Start would give its helpers. */
#include <assert.h>

#include "daemon/server/api/methods.h"
#include "daemon/server/plan/request.h"
#include "daemon/server/plan/scope.h"
#include "tests/fuzz/fuzz.h"

/* Its store is in the working directory. */
static Server *get_server(void)
{
    static Server server = { .symbols.fd = -1 };
    char settings[] = "keep_free = 0";
    Error error;

    if (!server.store.catalog) {
        int r = config_parse("settings", settings, strlen(settings), &server.config, &error)
                    ?: store_open("fuzz-store", &server.store, &error);
        assert(r == 0);
    }
    return &server;
}

static void read_start(json_object *parameters)
{
    Connection client = { .peer.uid = 1000, .account = &(Account){ .uid = 1000 } };
    _cleanup_(request_done) Request request = REQUEST_EMPTY;
    _cleanup_(info_done) RecordingInfo stored = {};
    _cleanup_free_ char *unit = NULL;
    Error error;

    if (scope_check(parameters, &unit, &error) < 0 ||
        request_read(get_server(), &client, parameters, "/", &request, &error) < 0)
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
