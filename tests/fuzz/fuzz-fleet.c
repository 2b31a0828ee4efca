/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fleet's answers. This takes the place of client/fleet/http.c, and replies from the input. */
#include "client/analysis/calltree.h"
#include "client/analysis/histogram.h"
#include "client/fleet/wire.h"
#include "client/sources/query.h"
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

static void ignore_sum(const BranchSum *sum, void *userdata)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_json_ json_object *filter = json_new_object();
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(calltree_done) CallTree tree = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    Error error;

    input = cursor_make(data, size);
    uint16_t view = wire_u16(&input);

    json_set_text(filter, "host", "any");
    if (query_select(&(Query){ .fleet.url = "", .filter = filter }, &selection, &error) < 0)
        return 0;

    profile_init(&profile, &selection, NULL);
    profile.names.debug_search = NULL;
    profile.shows_inlined = view & 0x100;
    if ((view & 0xff) > HISTOGRAM_CGROUP || (view & 0xff) == HISTOGRAM_GROUP)
        calltree_add_profile(&tree, &profile, &error);
    else
        histogram_profile(&profile, view & 0xff, &histogram, &error);
    if (profile.names.objects.n > 0)
        selection.server->visit_branch_sums(selection.server, "", "", ignore_sum, NULL, &error);
    return 0;
}
