/* A fleet's answers. This takes the place of client/fleet/http.c, and replies from the input. */
#include "client/analysis/calltree.h"
#include "client/analysis/histogram.h"
#include "client/fleet/spans.h"
#include "client/fleet/wire.h"
#include "tests/fuzz/fuzz.h"

#define PIECE_BYTES 97

static Cursor input;

int http_open(const char *url, const char *credentials, Http **ret, char **ret_query, Error *error)
{
    return 0;
}

void http_close(Http *http)
{
}

/* Each reply is its size in two bytes, and then its rows. */
int http_post(Http *http, HttpRequest *request, Error *error)
{
    size_t size = wire_u16(&input);
    int r = 0;

    for (size = MIN(size, input.left); r == 0 && size > 0; size -= MIN(size, PIECE_BYTES))
        r = request->receive(200, cursor_take(&input, MIN(size, PIECE_BYTES)),
                             MIN(size, PIECE_BYTES), request->userdata);
    return r ?: 200;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_(options_done) Options options = {};
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(calltree_done) CallTree tree = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    _cleanup_(flow_done) Flow flow = {};
    Error error;

    input = cursor_make(data, size);
    uint16_t view = wire_u16(&input);

    options_init(&options);
    options.fleet = "";
    json_set_text(options.filter, "host", "any");
    if (selection_make(&options, &selection, &error) < 0)
        return 0;

    profile_init(&profile, &selection);
    profile.names.debug_search = NULL;
    profile.shows_inlined = view & 0x100;
    if ((view & 0xff) > HISTOGRAM_CGROUP || (view & 0xff) == HISTOGRAM_GROUP)
        calltree_add_profile(&tree, &profile, &error);
    else
        histogram_profile(&profile, view & 0xff, &histogram, &error);
    if (profile.names.objects.n > 0)
        fleet_add_flow(selection.fleet, profile_object(&profile, 1), 1, &flow, &error);
    return 0;
}
