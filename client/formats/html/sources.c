/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/html/sources.h"

#include "client/util/format.h"

#define CONTEXT_LINES 8

typedef VECTOR(Frame) Places;

static int compare_places(const void *left, const void *right)
{
    const Frame *a = left, *b = right;

    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* PLACES are those of one file, in order. */
static json_object *lines_to_json(const SourceFile *source, const Places *places)
{
    json_object *lines = json_new_object();
    uint64_t next = 1;

    VECTOR_FOREACH(place, places) {
        uint64_t last = MIN((uint64_t)place->line + CONTEXT_LINES, source->lines.n);

        for (next = MAX(next + CONTEXT_LINES, place->line) - CONTEXT_LINES; next <= last; next++)
            json_set_text(lines, format_id(next).text, source->lines.items[next - 1]);
    }
    return lines;
}

/* Returns whether the file was found. */
static bool add_file(const SourcePaths *paths, const Profile *profile, const Places *places,
                     json_object *files)
{
    const Names *names = &profile->names;
    const char *name = interner_text(&names->files, places->items->file);
    uint32_t object = names_function(names, places->items->function)->object;
    _cleanup_(source_file_done) SourceFile source = {};
    json_object *json = json_new_object();

    source_file_read(paths, &names->debug_search->downloader, names_object(names, object)->identity,
                     name, &source);
    json_set_text(json, "path", name);
    json_set(json, "lines", lines_to_json(&source, places));
    json_set_boolean(json, "isNewer",
                     source_file_is_newer(&source, name, profile->info.ended_usec));
    json_set(files, format_id(places->items->file).text, json);
    return source.path;
}

json_object *sources_to_json(const SourcePaths *paths, const Profile *profile,
                             const SampleTable *table)
{
    _cleanup_vector_ Places places = {};
    json_object *files = json_new_object();
    const char *missing = NULL;
    size_t n_missing = 0;

    VECTOR_FOREACH(frame, &table->frames)
        if (frame->place.file)
            VECTOR_PUSH(&places, frame->place);
    VECTOR_SORT(&places, compare_places);

    for (size_t start = 0, end; start < places.n; start = end) {
        uint32_t file = places.items[start].file;

        end = VECTOR_UPPER_BOUND(&places, file, file);
        if (!add_file(paths, profile, &(Places){ places.items + start, .n = end - start }, files) &&
            n_missing++ == 0)
            missing = interner_text(&profile->names.files, file);
    }
    if (n_missing > 0)
        diagnose_info(profile->diagnostics,
                      "%zu of %d source files cannot be read, such as %s; give --source-map "
                      "OLD=NEW or --source-dir",
                      n_missing, json_object_object_length(files), missing);
    return files;
}
