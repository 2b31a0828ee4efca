/* A call, as far as profd checks it before a method acts. */
#include "common/recording/info.h"
#include "daemon/server/methods.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_free_ char *text = fuzz_text(data, size);
    _cleanup_(varlink_call_done) VarlinkCall call = {};
    _cleanup_(info_done) RecordingInfo info = {};
    Error error;

    if (varlink_parse_call(text, strlen(text), &call, &error) < 0)
        return 0;

    json_object *labels = json_get(call.parameters, "labels", json_type_object);
    if (!varlink_check_parameters(call.parameters, method_start.parameters) && labels)
        labels_check(labels, &error);
    if (info_from_json(call.parameters, &info) == 0)
        json_object_put(info_to_json(&info));
    return 0;
}
