/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/top/page.h"

#include "client/analysis/callers.h"
#include "client/util/format.h"
#include "common/base/alloc.h"

void page_done(Page *page)
{
    VECTOR_FOREACH(row, &page->rows) {
        free(row->detail);
        free(row->name);
        free(row->title);
    }
    vector_free(&page->rows);
    free(page->event);
    free(page->focus_title);
    *page = (Page){};
}

static int compare_names(const void *left, const void *right)
{
    const PageRow *a = left, *b = right;

    return strcmp(a->name, b->name) ?: strcmp(a->detail, b->detail);
}

static int read_histogram(Profile *profile, HistogramKey key, PageOrder order, Page *page,
                          Error *error)
{
    _cleanup_(histogram_done) Histogram histogram = {};

    int r = histogram_profile(profile, key, &histogram, error);
    if (r < 0)
        return r;

    histogram_sort(&histogram, order == ORDER_TOTAL);
    page->all = histogram.all[0];
    VECTOR_FOREACH(row, &histogram.rows) {
        uint32_t id = row->tid ?: row->pid;
        char *detail =
            must_strdup(row->function ? function_object_name(&profile->names, row->function)
                        : id          ? format_id(id).text
                                      : "-");
        char *title = row->function ? function_shown_name(&profile->names, row->function)
                                    : must_strdup(row->name);

        VECTOR_PUSH(&page->rows, { *row->by_event, detail, must_strdup(row->name), title,
                                   .is_function = row->function });
    }
    if (order == ORDER_NAME)
        VECTOR_SORT(&page->rows, compare_names);
    return 0;
}

static void add_edges(const Names *names, const CallEdges *list, const char *role, Page *page)
{
    VECTOR_FOREACH(edge, list) {
        const ProfileFunction *function = names_function(names, edge->function);

        VECTOR_PUSH(&page->rows, { { .total = edge->cost },
                                   must_strdup(function_object_name(names, edge->function)),
                                   must_strdup(function->name),
                                   function_shown_name(names, edge->function),
                                   role,
                                   function->kind != FRAME_PROCESS });
    }
}

static char *title_of_name(const Names *names, const char *name)
{
    for (uint32_t id = 1; id <= names->functions.n; id++)
        if (streq(names_function(names, id)->name, name))
            return function_shown_name(names, id);
    return must_strdup(name);
}

static int read_callers(Profile *profile, const char *function, Page *page, Error *error)
{
    _cleanup_(callers_done) Callers calls = {};
    _cleanup_(calltree_done) CallTree tree = {};

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    callers_find(&tree, &profile->names, function, &calls);
    page->all = tree.nodes.items->total;
    page->focus = calls.costs;
    page->focus_title = title_of_name(&profile->names, function);
    add_edges(&profile->names, &calls.callers, "caller", page);
    add_edges(&profile->names, &calls.callees, "callee", page);
    return 0;
}

int page_read(Selection *selection, HistogramKey key, PageOrder order, const char *function,
              Page *ret, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(profile_done) Profile profile = {};

    *ret = (Page){};
    profile_init(&profile, selection, &diagnostics);

    int r = function ? read_callers(&profile, function, ret, error)
                     : read_histogram(&profile, key, order, ret, error);
    ret->lost = totals_lost(&profile.info.totals);
    ret->kind = profile.kind;
    ret->event = must_strdup(profile.info.event);
    return r;
}
