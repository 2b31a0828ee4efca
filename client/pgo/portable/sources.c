/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/sources.h"

#include <libgen.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"

typedef struct Loader {
    TrainedSources *sources;
    const LineOrigins *origins;
    SourceTree *tree;
    uint64_t built_nsec; /* when the last of the programs was linked */
    Error *error;
} Loader;

void trained_sources_done(TrainedSources *sources)
{
    VECTOR_FOREACH(file, &sources->files)
        source_code_done(&file->code);
    vector_free(&sources->files);
    interner_free(&sources->paths);
    vector_free(&sources->by_origin);
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static bool has_same_text(const SourceTree *tree, const char *relative, const char *other)
{
    _cleanup_free_ char *path = must_asprintf("%s/%s", tree->root, relative);
    _cleanup_free_ char *text = NULL, *other_text = NULL;

    return read_file_at(AT_FDCWD, path, &text) >= 0 &&
           read_file_at(AT_FDCWD, other, &other_text) >= 0 && streq(text, other_text);
}

/* Returns the path in the tree, or NULL. A file that exists elsewhere, such as a system header, is
 * not taken for a different one of the same name. */
static char *locate(SourceTree *tree, const char *path)
{
    _cleanup_free_ char *whole = must_asprintf("%s/%s", *path == '/' ? "" : tree->root, path);
    _cleanup_free_ char *directory = NULL, *real = NULL;
    struct stat status;

    if (stat(whole, &status) == 0 && S_ISREG(status.st_mode) &&
        (directory = realpath(dirname(whole), NULL)))
        real = must_asprintf("%s/%s", directory, name_of(path));
    if (real && source_tree_relative(tree, real))
        return must_strdup(source_tree_relative(tree, real));

    const char *found = source_tree_find(tree, path);
    return found && (!real || has_same_text(tree, found, real)) ? must_strdup(found) : NULL;
}

static void add_path(const Loader *loader, const char *path)
{
    TrainedSources *sources = loader->sources;
    _cleanup_free_ char *inside = *path ? locate(loader->tree, path) : NULL;
    uint32_t id = intern(&sources->paths, !inside, inside ?: name_of(path));

    if (id > sources->files.n)
        VECTOR_PUSH(&sources->files, { interner_text(&sources->paths, id), .is_outside = !inside });
    VECTOR_PUSH(&sources->by_origin, id);
}

static TrainedSource *source_at(const Loader *loader, const Instance *instance, Location location)
{
    return trained_source(loader->sources, line_origins_find(loader->origins, &instance->function,
                                                             location_line(location)));
}

static void mark_sources(const Loader *loader, const Instance *instance)
{
    if (instance->lines.n > 0 || instance->inlined.n > 0)
        source_at(loader, instance, 0)->has_run = true;
    VECTOR_FOREACH(line, &instance->lines)
        source_at(loader, instance, line->location)->has_run = true;
    VECTOR_FOREACH(inlined, &instance->inlined) {
        source_at(loader, instance, (*inlined)->call_site)->has_run = true;
        source_at(loader, *inlined, 0)->has_run = true;
        mark_sources(loader, *inlined);
    }
}

static uint64_t modified_nsec(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * NSEC_PER_SEC + (uint64_t)status.st_mtim.tv_nsec;
}

static int read_sources(const Loader *loader)
{
    bool has_any = false;

    VECTOR_FOREACH(file, &loader->sources->files) {
        if (file->is_outside || !file->has_run)
            continue;

        _cleanup_free_ char *path = must_asprintf("%s/%s", loader->tree->root, file->path);
        int r = source_code_read(&file->code, path);
        if (r < 0)
            return error_set(loader->error, r, "cannot read %s: %m", path);
        file->is_newer = modified_nsec(path) > loader->built_nsec;
        has_any = true;
    }
    if (has_any)
        return 0;
    return error_set(loader->error, -ENOENT,
                     "none of the sources that ran is below %s; name the top of the source tree "
                     "with --source-dir",
                     loader->tree->root);
}

/* Returns the index of the line of code with this NUMBER, plus 1, or zero. */
static size_t find_code(const TrainedSource *file, uint32_t number)
{
    size_t after = VECTOR_UPPER_BOUND(&file->code.lines, number, number);

    return after > 0 && file->code.lines.items[after - 1].number == number ? after : 0;
}

static int refuse_edited(const Loader *loader, const TrainedSource *file, uint32_t line,
                         const Instance *instance)
{
    return error_set(loader->error, -ESTALE,
                     "%s was changed after the build, and line %u is no longer that of %s; build "
                     "again",
                     file->path, line, instance->function.name);
}

/* A newer file alone may be a copy, and a name alone may be hidden by a macro. */
static int check_unedited(const Loader *loader, const Instance *instance)
{
    const TrainedSource *file = source_at(loader, instance, 0);
    size_t declaration = find_code(file, instance->function.line);

    if (file->is_newer && instance->total > 0 &&
        (!declaration ||
         !source_code_may_declare(&file->code, declaration - 1, instance->function.name)))
        return refuse_edited(loader, file, instance->function.line, instance);

    VECTOR_FOREACH(line, &instance->lines) {
        LineOrigin origin =
            line_origins_find(loader->origins, &instance->function, location_line(line->location));

        file = trained_source(loader->sources, origin);
        if (file->is_newer && line->count > 0 && !find_code(file, origin.line))
            return refuse_edited(loader, file, origin.line, instance);
    }
    VECTOR_FOREACH(inlined, &instance->inlined) {
        int r = check_unedited(loader, *inlined);
        if (r < 0)
            return r;
    }
    return 0;
}

static void warn_of_newer_files(const TrainedSources *sources, Diagnostics *diagnostics)
{
    VECTOR_FOREACH(file, &sources->files)
        if (file->is_newer) {
            diagnose_warning(
                diagnostics,
                "%s is newer than the binaries; if it was edited, build and train again",
                file->path);
            return;
        }
}

int trained_sources_load(TrainedSources *sources, const PortableCounts *counts,
                         const Training *training, SourceTree *tree, Error *error)
{
    Loader loader = { sources, &counts->origins, tree, .error = error };

    VECTOR_FOREACH(trained, &training->programs)
        loader.built_nsec = MAX(loader.built_nsec, modified_nsec(trained->path));

    /* An origin's path is zero where it is not known. */
    add_path(&loader, "");
    for (uint32_t id = 1; id <= interner_count(&counts->origins.paths); id++)
        add_path(&loader, interner_text(&counts->origins.paths, id));
    VECTOR_FOREACH(function, &counts->profile.functions)
        mark_sources(&loader, *function);

    int r = read_sources(&loader);
    for (size_t i = 0; i < counts->profile.functions.n && r == 0; i++)
        r = check_unedited(&loader, counts->profile.functions.items[i]);
    warn_of_newer_files(sources, training->profile->diagnostics);
    return r;
}
