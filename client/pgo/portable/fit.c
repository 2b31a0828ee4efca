/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/fit.h"

void fit_done(Fit *fit)
{
    VECTOR_FOREACH(file, &fit->files) {
        free(file->path);
        source_code_done(&file->code);
        line_map_done(&file->map);
    }
    vector_free(&fit->files);
    vector_free(&fit->losses);
    vector_free(&fit->declarations);
}

/* Takes the file at PATH, relative to the tree, for OLD. */
static int read_file(FittedFile *file, const PortableFile *old, const SourceTree *tree,
                     const char *path)
{
    _cleanup_free_ char *whole = must_asprintf("%s/%s", tree->root, path);

    int r = source_code_read(&file->code, whole);
    if (r < 0)
        return r;

    line_map_init(&file->map, &old->lines, &file->code);
    file->path = TAKE_PTR(whole);
    file->is_edited = file->map.n_same != old->lines.n || file->map.n_same != file->code.lines.n;
    return 0;
}

/* A file is elsewhere if it was moved, or is generated into another build directory. */
static int fit_file(FittedFile *file, const PortableFile *old, SourceTree *tree, Error *error)
{
    if (old->lines.n == 0 || old->is_outside)
        return 0;

    int r = read_file(file, old, tree, old->path);
    if (r != -ENOENT && r != -ENOTDIR)
        return r < 0 ? error_set(error, r, "cannot read %s/%s: %m", tree->root, old->path) : 0;

    const char *other = source_tree_find(tree, old->path);
    if (other && read_file(file, old, tree, other) == 0 && file->map.n_same >= old->lines.n / 2)
        return 0;

    free(file->path);
    source_code_done(&file->code);
    line_map_done(&file->map);
    *file = (FittedFile){ .is_missing = true };
    return 0;
}

static LineMatch find_declaration(const Fit *fit, const PortableFunction *function)
{
    const FittedFile *file = &fit->files.items[function->declaration.file - 1];

    if (!file->path)
        return (LineMatch){ function->declaration.line, true };
    return line_map_find_declaration(&file->map, function->declaration.line, function->name);
}

bool fit_has_function(const Fit *fit, uint32_t function)
{
    const LineMatch *match = &fit->declarations.items[function - 1];

    return match->line > 0 || match->is_same;
}

/* A line that is now above its function has been mistaken for another. */
static LineMatch find_line(const Fit *fit, uint32_t id, PortablePlace place)
{
    PortablePlace declaration = portable_function(fit->profile, id)->declaration;
    const FittedFile *file = &fit->files.items[place.file - 1];
    LineMatch start = fit->declarations.items[id - 1];

    if (!fit_has_function(fit, id))
        return (LineMatch){};
    if (place.file == declaration.file && place.line == declaration.line)
        return start;
    if (!file->path)
        return (LineMatch){ place.line, true };

    LineMatch match = line_map_find(&file->map, place.line);
    if (place.file == declaration.file && place.line > declaration.line && match.line < start.line)
        return (LineMatch){};
    return match;
}

bool fit_find_offset(const Fit *fit, uint32_t function, PortablePlace place, uint32_t *ret)
{
    LineMatch match = find_line(fit, function, place);

    *ret = match.line - fit->declarations.items[function - 1].line;
    return match.line > 0 || match.is_same;
}

/* An edit to the declaration of a C++ function may have changed its linkage name. */
static bool is_matched(const Fit *fit, const PortableLine *line)
{
    return find_line(fit, line->function, line->place).is_same &&
           (fit->declarations.items[line->function - 1].is_same ||
            !startswith(portable_function(fit->profile, line->function)->name, "_Z"));
}

static int compare_losses(const void *left, const void *right)
{
    const FunctionLoss *a = left, *b = right;

    return COMPARE(b->lost, a->lost) ?: COMPARE(a->function, b->function);
}

static void sum_counts(Fit *fit)
{
    _cleanup_(interner_free) Interner names = {};

    VECTOR_FOREACH(line, &fit->profile->lines) {
        const PortableFunction *function = portable_function(fit->profile, line->function);
        FittedFile *file = &fit->files.items[line->place.file - 1];

        if (!file->path && !file->is_missing)
            continue;
        fit->count += line->highest;
        file->count += line->highest;
        if (file->is_missing) {
            fit->missing += line->highest;
            continue;
        }

        uint32_t id = intern(&names, function->declaration.file, function->name);
        if (id > fit->losses.n)
            VECTOR_PUSH(&fit->losses,
                        { function, .is_gone = !fit_has_function(fit, line->function) });
        fit->losses.items[id - 1].count += line->highest;
        if (is_matched(fit, line))
            fit->matched += line->highest;
        else
            fit->losses.items[id - 1].lost += line->highest;
    }

    VECTOR_SORT(&fit->losses, compare_losses);
    while (fit->losses.n > 0 && fit->losses.items[fit->losses.n - 1].lost == 0)
        fit->losses.n--;
}

int fit_init(Fit *fit, const Portable *profile, SourceTree *tree, Error *error)
{
    *fit = (Fit){ .profile = profile };
    VECTOR_EXTEND(&fit->files, profile->files.n);
    for (size_t i = 0; i < profile->files.n; i++) {
        int r = fit_file(&fit->files.items[i], &profile->files.items[i], tree, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(function, &profile->functions)
        VECTOR_PUSH(&fit->declarations, find_declaration(fit, function));
    sum_counts(fit);
    return 0;
}

int fit_to_directory(Fit *fit, const Portable *profile, const char *directory, Error *error)
{
    _cleanup_(source_tree_done) SourceTree tree = {};

    return source_tree_open(&tree, directory ?: ".", error) ?: fit_init(fit, profile, &tree, error);
}

double fit_share(const Fit *fit, bool ignores_missing)
{
    uint64_t whole = fit->count - (ignores_missing ? fit->missing : 0);

    return whole > 0 ? (double)fit->matched / (double)whole : ignores_missing;
}

bool fit_has_edits(const Fit *fit)
{
    VECTOR_FOREACH(file, &fit->files)
        if (file->is_edited)
            return true;
    return false;
}
