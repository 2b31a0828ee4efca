/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

char *heading_title(const Profile *profile)
{
    const RecordingInfo *info = &profile->info;
    _cleanup_free_ char *target = format_target(info);
    _cleanup_free_ char *what =
        profile->n_recordings > 1 ? must_asprintf("%" PRIu64 " %s", profile->n_recordings,
                                                  info->is_always_on ? "slices" : "recordings")
        : info->id                ? must_asprintf("Recording %" PRIu64, info->id)
                   : must_strdup(streq(info->scope, "imported") ? "Imported recording"
                                                                : "Merged recording");

    return must_asprintf("%s%s%s%s%s%s", what, info->is_always_on ? " since " : "",
                         info->is_always_on ? format_timestamp(info->started_usec).text : "",
                         info->state == RECORDING_RUNNING ? " (running)" : "", *target ? ": " : "",
                         target);
}

char *heading_totals(const Profile *profile)
{
    RecordingInfo info = profile->info;

    /* These totals are of the whole recordings, before the filter. */
    info.totals.samples += profile->n_filtered_out;
    if (profile->n_filtered_out > 0)
        snprintf(info.call_graph, sizeof info.call_graph, "none");
    return format_totals(&info);
}

char *heading_weight(const Profile *profile)
{
    const EventTraits *traits = profile_traits(profile);
    Cost kept = profile->kept;

    if (!traits->is_traced || interner_count(&profile->events) != 1)
        return NULL;

    return must_asprintf("%s: %s%s%s", profile->info.event, format_weight(traits, kept.weight).text,
                         traits->states_error ? " ± " : "",
                         traits->states_error ? format_weight(traits, cost_error(kept, kept)).text
                                              : "");
}

char *heading_selected(const Profile *profile)
{
    uint64_t shown = profile->info.totals.samples;
    bool is_time = profile_is_in_time(profile) && !profile_traits(profile)->is_traced;
    _cleanup_free_ char *time =
        is_time && profile->kept.weight > 0 && interner_count(&profile->events) == 1
            ? must_asprintf(", for %s of %s time",
                            format_duration(profile->kept.weight / NSEC_PER_USEC).text,
                            profile_traits(profile)->has_thread_states ? "wall" : "CPU")
            : NULL;

    if (profile->n_filtered_out == 0)
        return NULL;
    return must_asprintf("Selected: %" PRIu64 " sample%s (%s)%s", shown, plural(shown),
                         format_share(shown, shown + profile->n_filtered_out).text, time ?: "");
}

void diagnose_missing_lines(const Profile *profile)
{
    const Names *names = &profile->names;
    uint32_t worst = 0, n = 0;

    for (uint32_t id = 1; id <= names->objects.n; id++) {
        const ProfileObject *object = names_object(names, id);
        DebugFiles *files =
            object->n_places > 0 && *object->path == '/' && profile->frames != FRAMES_SCRIPT
                ? names_debug_files(names, id)
                : NULL;

        if (files && !debug_files_have_lines(files) &&
            (n++ == 0 || object->n_places > names_object(names, worst)->n_places))
            worst = id;
    }
    if (n == 0)
        return;

    _cleanup_free_ char *others = must_asprintf(" and %u other file%s", n - 1, plural(n - 1));
    diagnose_info(profile->diagnostics,
                  "no debug info was found for %s%s%s; build with -g, or give --debug-dir or "
                  "$DEBUGINFOD_URLS",
                  names_object(names, worst)->path,
                  debug_files_was_replaced(names_debug_files(names, worst))
                      ? " (another build is there now)"
                      : "",
                  n > 1 ? others : "");
}

void diagnose_export(const Profile *profile)
{
    if (profile->info.totals.samples == 0)
        diagnose_warning(profile->diagnostics, "there are no samples to export");
    diagnose_quality(&profile->info, profile->diagnostics);
}
