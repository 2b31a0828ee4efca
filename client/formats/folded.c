/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports folded stacks: one line "process;outermost;...;leaf COUNT" for each distinct stack, in
 * sorted order. */
#include <inttypes.h>

#include "client/analysis/calltree.h"
#include "client/analysis/rounding.h"
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/util/format.h"
#include "common/base/clock.h"
#include "common/base/text.h"

typedef struct FrameName {
    char *text;
    uint32_t function;
} FrameName;

static char *make_word(const Names *names, uint32_t function)
{
    _cleanup_free_ char *escaped = text_escape(names_function(names, function)->name);
    char *word = must_asprintf("%s%s", escaped,
                               frame_traits(names_function(names, function)->kind)->folded_suffix);

    for (char *separator = word; (separator = strchr(separator, ';'));)
        *separator = ':';
    return word;
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(((const FrameName *)left)->text, ((const FrameName *)right)->text);
}

/* Fills DISTINCT with the words in sorted order, after an empty one for the root. Returns each
 * function's index in it, so that functions of one name in several objects become one. */
static uint32_t *number_words(const Names *names, Texts *distinct)
{
    uint32_t *numbers = must_calloc(names->functions.n + 1, sizeof *numbers);
    _cleanup_vector_ VECTOR(FrameName) words = {};

    for (uint32_t id = 1; id <= names->functions.n; id++)
        VECTOR_PUSH(&words, { make_word(names, id), id });
    VECTOR_SORT(&words, compare_words);

    VECTOR_PUSH(distinct, must_strdup(""));
    VECTOR_FOREACH(word, &words) {
        if (streq(word->text, distinct->items[distinct->n - 1]))
            free(word->text);
        else
            VECTOR_PUSH(distinct, word->text);
        numbers[word->function] = (uint32_t)distinct->n - 1;
    }
    return numbers;
}

static int compare_nodes(const CallNode *a, const CallNode *b, const void *userdata)
{
    return COMPARE(a->function, b->function);
}

/* Returns each node's own count. */
static uint64_t *count_stacks(const CallTree *tree, const EventTraits *traits)
{
    uint64_t *counts = must_calloc(tree->nodes.n, sizeof *counts);

    if (traits->weight_title) {
        uint64_t unit = traits->unit == UNIT_NANOSECONDS ? NSEC_PER_USEC : 1;

        for (size_t id = 1; id < tree->nodes.n; id++)
            counts[id] = (tree->nodes.items[id].self.weight + unit / 2) / unit;
        return counts;
    }

    /* A portion's id is its line's number, which does not depend on the order of the samples. */
    _cleanup_free_ uint32_t *node_of_line = must_calloc(tree->nodes.n, sizeof *node_of_line);
    _cleanup_vector_ Portions lines = {};

    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];

        if (walk.is_leaving || node->self.samples == 0)
            continue;
        node_of_line[lines.n] = walk.id;
        VECTOR_PUSH(&lines, { (uint32_t)lines.n, node->function, .cost = node->self });
    }
    rounding_apply(&(Rounding){ .all = tree->nodes.items->total }, &lines);
    VECTOR_FOREACH(line, &lines)
        counts[node_of_line[line->id]] = line->count;
    return counts;
}

/* The tree's functions are indexes in WORDS. */
static void print_stacks(const CallTree *tree, const Texts *words, const EventTraits *traits,
                         FILE *stream)
{
    _cleanup_free_ uint64_t *counts = count_stacks(tree, traits);
    _cleanup_vector_ Buffer line = {};

    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];
        const char *word = words->items[node->function];

        if (walk.is_leaving) {
            line.n -= strlen(word) + 1;
            continue;
        }
        buffer_append(&line, word, strlen(word));
        if (counts[walk.id] > 0) {
            fwrite(line.items, 1, line.n, stream);
            fprintf(stream, " %" PRIu64 "\n", counts[walk.id]);
        }
        VECTOR_PUSH(&line, ';');
    }
}

int export_folded(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = { .marks_thread_states = true };
    _cleanup_(texts_free) Texts words = {};

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    _cleanup_free_ uint32_t *numbers = number_words(&profile->names, &words);
    calltree_replace_functions(&tree, numbers);
    calltree_sort(&tree, compare_nodes, NULL);
    print_stacks(&tree, &words, profile_traits(profile), output->stream);
    diagnose_export(profile);
    return 0;
}
