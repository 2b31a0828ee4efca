/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A view reads a profile into data of its own, and prints that as text or as JSON. Reading prints
 * nothing: notes for the user go to the profile's diagnostics. */
#pragma once

#include <stdio.h>

#include "client/analysis/profile.h"
#include "client/debuginfo/source-files.h"

#define NO_LIMIT_GIVEN UINT64_MAX
#define NO_PERCENT_GIVEN (-1.0)

/* The options of all views. Each view ignores the members that do not concern it. */
typedef struct ViewSpec {
    bool as_json;
    uint64_t limit;         /* the most rows to print; zero for all, or NO_LIMIT_GIVEN */
    uint64_t default_limit; /* a table's limit with NO_LIMIT_GIVEN; zero for all */
    double min_percent;     /* hides rows with a smaller total; may be NO_PERCENT_GIVEN */
    const char *by;         /* what view_flat groups by; NULL for "function" */
    const char *sort;       /* the column that view_calls sorts by, or NULL */
    const char *function;   /* a pattern for the function that the view is about */
    bool sorts_by_total, is_bottom_up, shows_ratio;
    bool shows_all_code; /* also lines and instructions that are far from any sample */
    SourcePaths sources;
} ViewSpec;

typedef void ViewPrinter(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out);

typedef struct View {
    size_t data_size; /* the data starts zeroed */
    int (*read)(const ViewSpec *spec, Profile *profile, void *data, Error *error);
    ViewPrinter *print_text, *print_json;
    void (*done)(void *data); /* optional; called after a failed read too */
} View;

extern const View view_flat, view_tree, view_callers, view_timeline, view_annotate, view_calls;

/* Whether each of these two views can group by this key. */
bool view_flat_has_key(const char *name);
bool view_calls_has_key(const char *name);

/* Reads the selection and prints it. Nothing is printed after a failure. */
int view_run(const View *view, const ViewSpec *spec, Selection *selection, FILE *out,
             Diagnostics *diagnostics, Error *error);
