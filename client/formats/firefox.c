/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports the Firefox Profiler's processed format. Its tables are objects of columns, its indexes
 * count from 0, and its times are milliseconds. */
#include <inttypes.h>

#include "client/analysis/sample-table.h"
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/formats/json/stream.h"
#include "common/base/bounds.h"
#include "common/base/clock.h"

/* The first version in which all threads share their stacks. The profiler upgrades older files. */
#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define RESOURCE_LIBRARY "1"

/* The profiler needs a grey category, for frames that have no other. */
typedef enum Category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_SCRIPT,
    CATEGORY_WAITING,
} Category;

typedef struct Libraries {
    VECTOR(ProfileObject) objects; /* borrowed */
    uint32_t *number_of_object;    /* from 1; zero for none */
} Libraries;

static const char *const categories[][2] = {
    [CATEGORY_OTHER] = { "Other", "grey" },          [CATEGORY_USER] = { "User", "yellow" },
    [CATEGORY_KERNEL] = { "Kernel", "orange" },      [CATEGORY_SCRIPT] = { "Script", "purple" },
    [CATEGORY_WAITING] = { "Waiting", "lightblue" },
};

static const char *const weight_types[] = {
    [UNIT_EVENTS] = "samples",
    [UNIT_NANOSECONDS] = "tracing-ms",
    [UNIT_BYTES] = "bytes",
};

static Category category_of(const ProfileFunction *function)
{
    if (function->kind == FRAME_MARK)
        return streq(function->name, NAME_WAITING) || streq(function->name, NAME_PREEMPTED)
                   ? CATEGORY_WAITING
                   : CATEGORY_OTHER;
    if (function->kind == FRAME_KERNEL)
        return CATEGORY_KERNEL;
    return frame_traits(function->kind)->is_script ? CATEGORY_SCRIPT : CATEGORY_USER;
}

/* The profiler's graphs of activity go by the CPU time between samples, if they have it. */
static bool tells_cpu_time(const EventTraits *traits)
{
    return traits->unit == UNIT_NANOSECONDS && !traits->is_traced;
}

static json_object *meta_to_json(const Profile *profile, const SampleTable *table)
{
    json_object *meta = json_new_object(), *list = json_new_array();
    _cleanup_free_ char *title = heading_title(profile);

    ARRAY_FOREACH(category, categories) {
        json_object *one = json_new_object(), *subcategories = json_new_array();

        json_append(subcategories, json_new_text("Other"));
        json_set_text(one, "name", (*category)[0]);
        json_set_text(one, "color", (*category)[1]);
        json_set(one, "subcategories", subcategories);
        json_append(list, one);
    }
    json_set(meta, "categories", list);
    if (tells_cpu_time(profile_traits(profile))) {
        json_object *units = json_new_object();

        json_set_text(units, "time", "ms");
        json_set_text(units, "eventDelay", "ms");
        json_set_text(units, "threadCPUDelta", "ns");
        json_set(meta, "sampleUnits", units);
    }
    json_set(meta, "markerSchema", json_new_array());
    json_set_integer(meta, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_set_integer(meta, "version", GECKO_VERSION);
    json_set_integer(meta, "processType", 0);
    json_set_integer(meta, "stackwalk", 1);
    json_set_number(meta, "startTime", (double)table->origin_usec / USEC_PER_MSEC);
    json_set_number(meta, "interval", 1e3 / (double)(profile->info.frequency ?: DEFAULT_FREQUENCY));
    json_set_text(meta, "product", title);
    json_set_text(meta, "importedFrom", "profd");
    json_set_boolean(meta, "symbolicated", true);
    json_set_boolean(meta, "symbolicationNotSupported", true);
    json_set_boolean(meta, "usesOnlyOneStackType", true);
    json_set_boolean(meta, "sourceCodeIsNotOnSearchfox", true);
    return meta;
}

/* Objects that no frame is in are left out, as a filter may have hidden them. */
static void find_libraries(const SampleTable *table, const Names *names, Libraries *libraries)
{
    libraries->number_of_object = must_calloc(names->objects.n + 1, sizeof(uint32_t));
    VECTOR_FOREACH(frame, &table->frames) {
        uint32_t object = names_function(names, frame->place.function)->object;

        if (object && !libraries->number_of_object[object]) {
            VECTOR_PUSH(&libraries->objects, *names_object(names, object));
            libraries->number_of_object[object] = (uint32_t)libraries->objects.n;
        }
    }
}

static void libraries_done(Libraries *libraries)
{
    vector_free(&libraries->objects);
    free(libraries->number_of_object);
}

static json_object *libraries_to_json(const Libraries *libraries)
{
    json_object *list = json_new_array();

    VECTOR_FOREACH(object, &libraries->objects) {
        json_object *one = json_new_object();

        json_set_text(one, "name", basename(object->path));
        json_set_text(one, "debugName", basename(object->path));
        json_set_text(one, "path", object->path);
        json_set_text(one, "debugPath", object->path);
        json_set_text(one, "arch", "");
        json_set_text(one, "breakpadId", "");
        json_set_text(one, "codeId", startswith(object->identity, "build-id:"));
        json_append(list, one);
    }
    return list;
}

/* Each column follows the table's "length", and so starts with a comma. */
static void write_same(const char *column, const char *value, size_t n, FILE *out)
{
    fprintf(out, ",\"%s\":[", column);
    for (size_t i = 0; i < n; i++)
        fprintf(out, "%s%s", json_separator(i), value);
    putc(']', out);
}

static void write_ascending(const char *column, size_t first, size_t n, FILE *out)
{
    fprintf(out, ",\"%s\":[", column);
    for (size_t i = 0; i < n; i++)
        fprintf(out, "%s%zu", json_separator(i), first + i);
    putc(']', out);
}

/* The names of the frames' functions, and then those of the objects. */
static void write_strings(const SampleTable *table, const Names *names, const Libraries *libraries,
                          FILE *out)
{
    size_t n = 0;

    fputs("\"stringArray\":[", out);
    VECTOR_FOREACH(frame, &table->frames) {
        fputs(json_separator(n++), out);
        json_write_text(names_function(names, frame->place.function)->name, out);
    }
    VECTOR_FOREACH(object, &libraries->objects) {
        fputs(json_separator(n++), out);
        json_write_text(basename(object->path), out);
    }
    putc(']', out);
}

static void write_resources(const SampleTable *table, const Libraries *libraries, FILE *out)
{
    size_t n = libraries->objects.n;

    fprintf(out, ",\n\"resourceTable\":{\"length\":%zu", n);
    write_ascending("lib", 0, n, out);
    write_ascending("name", table->frames.n, n, out);
    write_same("host", "null", n, out);
    write_same("type", RESOURCE_LIBRARY, n, out);
    putc('}', out);
}

/* Each function has one frame, of the same index. */
static void write_functions(const SampleTable *table, const Names *names,
                            const Libraries *libraries, FILE *out)
{
    size_t n = table->frames.n;

    fprintf(out, ",\n\"funcTable\":{\"length\":%zu,\"resource\":[", n);
    for (size_t i = 0; i < n; i++) {
        uint32_t object = names_function(names, table->frames.items[i].place.function)->object;

        fprintf(out, "%s%d", json_separator(i), (int)libraries->number_of_object[object] - 1);
    }
    putc(']', out);
    write_ascending("name", 0, n, out);
    write_same("isJS", "false", n, out);
    write_same("relevantForJS", "false", n, out);
    write_same("source", "null", n, out);
    write_same("lineNumber", "null", n, out);
    write_same("columnNumber", "null", n, out);
    putc('}', out);
}

static void write_frames(const SampleTable *table, const Names *names, FILE *out)
{
    size_t n = table->frames.n;

    fprintf(out, ",\n\"frameTable\":{\"length\":%zu,\"category\":[", n);
    for (size_t i = 0; i < n; i++)
        fprintf(out, "%s%u", json_separator(i),
                category_of(names_function(names, table->frames.items[i].place.function)));
    putc(']', out);
    write_ascending("func", 0, n, out);
    write_same("subcategory", "0", n, out);
    write_same("address", "-1", n, out);
    write_same("inlineDepth", "0", n, out);
    write_same("innerWindowID", "0", n, out);
    write_same("nativeSymbol", "null", n, out);
    write_same("line", "null", n, out);
    write_same("column", "null", n, out);
    putc('}', out);
}

static void write_stacks(const SampleTable *table, FILE *out)
{
    const SegmentNode *nodes = table->nodes.items;

    fprintf(out, ",\n\"stackTable\":{\"length\":%zu,\"frame\":[", table->nodes.n);
    for (size_t i = 0; i < table->nodes.n; i++)
        fprintf(out, "%s%u", json_separator(i), nodes[i].frame - 1);
    fputs("],\"prefix\":[", out);
    for (size_t i = 0; i < table->nodes.n; i++)
        if (nodes[i].parent)
            fprintf(out, "%s%u", json_separator(i), nodes[i].parent - 1);
        else
            fprintf(out, "%snull", json_separator(i));
    fputs("]}", out);
}

static void write_samples(const TaskSamples *task, const EventTraits *traits, FILE *out)
{
    double divisor = traits->unit == UNIT_NANOSECONDS ? NSEC_PER_MSEC : 1;

    fprintf(out, "\"samples\":{\"length\":%zu,\"weightType\":\"%s\",\"stack\":[", task->n,
            weight_types[traits->unit]);
    for (size_t i = 0; i < task->n; i++)
        fprintf(out, "%s%u", json_separator(i), task->items[i].stack - 1);
    fputs("],\"time\":[", out);
    for (size_t i = 0; i < task->n; i++)
        fprintf(out, "%s%.3f", json_separator(i), (double)task->items[i].time / USEC_PER_MSEC);
    fputs("],\"weight\":[", out);
    for (size_t i = 0; i < task->n; i++)
        fprintf(out, "%s%.15g", json_separator(i), (double)task->items[i].weight / divisor);
    if (tells_cpu_time(traits)) {
        fputs("],\"threadCPUDelta\":[", out);
        for (size_t i = 0; i < task->n; i++)
            fprintf(out, "%s%" PRIu64, json_separator(i),
                    task->items[i].flags & SAMPLE_OFF_CPU ? 0 : task->items[i].weight);
    }
    fputs("]}", out);
}

/* A tid must be unique, so the later threads that had it get a suffix: USES counts them. */
static void write_thread(const TaskSamples *task, const EventTraits *traits, Map *uses, FILE *out)
{
    const TableThread *thread = task->thread;
    uint64_t earlier = map_get(uses, thread->tid);
    double start = (double)MIN(thread->start, task->items->time) / USEC_PER_MSEC;
    double end = (double)MAX(thread->end, task->items[task->n - 1].time) / USEC_PER_MSEC;

    map_add(uses, thread->tid, 1);
    fprintf(out, "\n{\"pid\":\"%u\",\"tid\":\"%u%s%.0" PRIu64 "\",\"name\":", thread->pid,
            thread->tid, earlier ? "." : "", earlier);
    json_write_text(thread->name, out);
    fputs(",\"processName\":", out);
    json_write_text(thread->title, out);
    fprintf(out,
            ",\"isMainThread\":%s,\"processType\":\"default\",\"pausedRanges\":[],"
            "\"processStartupTime\":0,\"processShutdownTime\":null,"
            "\"registerTime\":%.3f,\"unregisterTime\":%.3f,"
            "\"markers\":{\"length\":0,\"name\":[],\"data\":[],\"category\":[],\"phase\":[],"
            "\"startTime\":[],\"endTime\":[]},",
            thread->pid == thread->tid ? "true" : "false", start, end);
    write_samples(task, traits, out);
    putc('}', out);
}

int export_firefox(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(sample_table_done) SampleTable table = { .marks_thread_states = true };
    _cleanup_(libraries_done) Libraries libraries = {};
    _cleanup_(map_free) Map uses_of_tid = {};
    FILE *out = output->stream;

    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    int r = sample_table_read(&table, profile, error);
    if (r < 0)
        return r;

    find_libraries(&table, &profile->names, &libraries);
    fputs("{\"meta\":", out);
    json_write(meta_to_json(profile, &table), out);
    fputs(",\n\"libs\":", out);
    json_write(libraries_to_json(&libraries), out);

    fputs(",\n\"shared\":{", out);
    write_strings(&table, &profile->names, &libraries, out);
    write_resources(&table, &libraries, out);
    write_functions(&table, &profile->names, &libraries, out);
    write_frames(&table, &profile->names, out);
    write_stacks(&table, out);
    fputs(",\n\"sources\":{\"length\":0,\"id\":[],\"filename\":[]},"
          "\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],"
          "\"functionSize\":[]}},\n\"threads\":[",
          out);

    _cleanup_vector_ Tasks tasks = sample_table_split_by_task(&table);
    VECTOR_FOREACH(task, &tasks) {
        fputs(json_separator(task - tasks.items), out);
        write_thread(task, profile_traits(profile), &uses_of_tid, out);
    }
    fputs("]}\n", out);
    diagnose_export(profile);
    return 0;
}
