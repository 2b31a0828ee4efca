#include "client/ui/views/parts.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "client/util/format.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define ROWS_ON_A_TERMINAL 30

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

    /* These figures are of the whole recordings. */
    info.totals.samples += profile->n_filtered_out;
    if (profile->n_filtered_out > 0)
        snprintf(info.call_graph, sizeof info.call_graph, "none");
    return format_totals(&info);
}

char *heading_selected(const Profile *profile)
{
    uint64_t shown = profile->info.totals.samples;
    _cleanup_free_ char *time =
        profile->kept_nsec > 0 && interner_count(&profile->events) == 1
            ? must_asprintf(", for %s of %s time",
                            format_duration(profile->kept_nsec / NSEC_PER_USEC).text,
                            profile->has_waits ? "wall" : "CPU")
            : NULL;

    if (profile->n_filtered_out == 0)
        return NULL;
    return must_asprintf("Selected: %" PRIu64 " sample%s (%s)%s", shown, plural(shown),
                         format_share(shown, shown + profile->n_filtered_out).text, time ?: "");
}

void heading_print(const Profile *profile)
{
    _cleanup_free_ char *title = heading_title(profile), *totals = heading_totals(profile);
    _cleanup_free_ char *safe_title = text_escape(title), *safe_totals = text_escape(totals);
    _cleanup_free_ char *selected = heading_selected(profile);

    printf("%s\n%s\n%s%s\n", safe_title, safe_totals, selected ?: "", selected ? "\n" : "");
}

json_object *heading_to_json(const Profile *profile)
{
    json_object *json = info_to_json(&profile->info), *ids = json_new_array();

    /* A merge has none of its own, and the same report should print the same. */
    json_object_object_del(json, "uuid");
    for (size_t i = 0; i < profile->ids.n && !profile->selection->fleet; i++)
        json_append(ids, json_new_text(format_id(profile->ids.items[i]).text));
    if (profile->selection->fleet)
        json_set(json, "parts", NULL);
    json_set(json, "recordings", ids);
    json_set_integer(json, "recordingCount", profile->n_recordings);
    json_set_integer(json, "notSelected", profile->n_filtered_out);
    return json;
}

bool explain_no_samples(const Profile *profile)
{
    const SampleFilter *filter = &profile->selection->filter;

    if (profile->info.totals.samples > 0)
        return false;

    if (profile->n_filtered_out == 0)
        puts(profile->info.state == RECORDING_RUNNING
                 ? "No samples yet. They are stored every second."
                 : "No samples. The target was idle or too brief, or the event did not occur.");
    else if (filter_needs_origins(filter))
        puts("No sample matches. --by user, unit or cgroup shows whose there are.");
    else if (filter->functions.n > 0 && !profile->shows_inlined)
        puts("No sample passes every filter. A function that was inlined needs --inline, and one "
             "of a stripped binary --debug-dir.");
    else
        puts("No sample matches. Without the filter, --by shows what there is.");
    return true;
}

void warn_about_missing_lines(const Profile *profile)
{
    const Names *names = &profile->names;
    uint32_t worst = 0, n = 0;

    for (uint32_t id = 1; id <= names->objects.n; id++) {
        const ProfileObject *object = names_object(names, id);
        DebugFiles *files =
            object->n_places > 0 && *object->path == '/' ? names_debug_files(names, id) : NULL;

        if (files && !debug_files_scopes(files) &&
            (n++ == 0 || object->n_places > names_object(names, worst)->n_places))
            worst = id;
    }
    if (n == 0)
        return;

    _cleanup_free_ char *others = must_asprintf(" and %u other file%s", n - 1, plural(n - 1));
    log_info("no debug info was found for %s%s%s; build with -g, or give --debug-dir or "
             "$DEBUGINFOD_URLS",
             names_object(names, worst)->path,
             debug_files_was_replaced(names_debug_files(names, worst))
                 ? " (another build is there now)"
                 : "",
             n > 1 ? others : "");
}

size_t count_rows_wanted(const Options *options)
{
    if (options->limit != NO_LIMIT_GIVEN)
        return options->limit ?: SIZE_MAX;
    return !options->json && isatty(STDOUT_FILENO) ? ROWS_ON_A_TERMINAL : SIZE_MAX;
}

void print_rows_left_out(size_t n)
{
    if (n > 0)
        printf("\n%zu more; --limit 0 prints all.\n", n);
}

uint64_t min_weight(const Options *options, double default_percent, Cost all)
{
    double percent = options->min_percent >= 0 ? options->min_percent : default_percent;

    return (uint64_t)MIN(ceil((double)all.weight * percent / 100), 0x1p63);
}

void table_add_share(Table *table, uint64_t weight, Cost all)
{
    table_add(table, "%.2f%%", 100 * cost_share(weight, all));
}

const char *function_object_name(const Names *names, uint32_t function)
{
    uint32_t object = names_function(names, function)->object;

    return object ? basename(names_object(names, object)->path) : "-";
}

char *function_title(const Names *names, uint32_t function)
{
    const ProfileFunction *known = names_function(names, function);

    return must_asprintf("%s%s", known->name, known->kind == FUNCTION_INLINED ? " (inlined)" : "");
}

void json_set_costs(json_object *json, const Profile *profile, const Costs *costs, Cost all)
{
    json_set_number(json, "self", cost_share(costs->self.weight, all));
    json_set_number(json, "total", cost_share(costs->total.weight, all));
    json_set_integer(json, "selfSamples", costs->self.samples);
    json_set_integer(json, "totalSamples", costs->total.samples);
    json_set_integer(json, "selfWeight", costs->self.weight);
    json_set_integer(json, "totalWeight", costs->total.weight);
    if (profile->has_waits) {
        json_set_number(json, "running",
                        cost_share(costs->total.weight - costs->total.waiting, all));
        json_set_number(json, "waiting", cost_share(costs->total.waiting, all));
    }
}

void json_set_object(json_object *json, const ProfileObject *object)
{
    json_set_text(json, "object", object->path);
    json_set_text(json, "identity", object->identity);
    json_set_boolean(json, "kernel", object->is_kernel);
}

void json_set_function(json_object *json, const Names *names, uint32_t function)
{
    const ProfileFunction *known = names_function(names, function);

    json_set_text(json, "name", known->name);
    if (known->object)
        json_set_object(json, names_object(names, known->object));
    if (known->kind == FUNCTION_INLINED)
        json_set_boolean(json, "inlined", true);
}
