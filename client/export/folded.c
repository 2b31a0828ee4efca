/* "process;outermost;...;leaf COUNT", one line for each distinct stack, in sorted order. */
#include <inttypes.h>

#include "client/analysis/calltree.h"
#include "client/analysis/rounding.h"
#include "client/export/formats.h"
#include "client/wording.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

typedef struct Word {
    char *text;
    uint32_t function;
} Word;

static char *make_word(const Names *names, uint32_t function)
{
    _cleanup_free_ char *escaped = text_escape(names_function(names, function)->name);
    char *word = must_asprintf("%s%s", escaped, names_is_in_kernel(names, function) ? "_[k]" : "");

    for (char *separator = word; (separator = strchr(separator, ';'));)
        *separator = ':';
    return word;
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(((const Word *)left)->text, ((const Word *)right)->text);
}

/* Numbers the distinct words in sorted order, and returns each function's number. So functions of
 * one name in several objects are one. */
static uint32_t *number_words(const Names *names, Interner *distinct)
{
    uint32_t *numbers = must_calloc(names->functions.n + 1, sizeof *numbers);
    _cleanup_vector_ VECTOR(Word) words = {};

    for (uint32_t id = 1; id <= names->functions.n; id++)
        VECTOR_PUSH(&words, { make_word(names, id), id });
    VECTOR_SORT(&words, compare_words);
    VECTOR_FOREACH(word, &words) {
        numbers[word->function] = intern(distinct, 0, word->text);
        free(word->text);
    }
    return numbers;
}

static int compare_nodes(const CallNode *a, const CallNode *b, const void *userdata)
{
    return COMPARE(a->function, b->function);
}

/* One for each node that has samples, in the order of the lines. */
static void count_stacks(const CallTree *tree, bool in_usec, Portions *portions)
{
    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];

        if (!walk.is_leaving && node->self.samples > 0)
            VECTOR_PUSH(portions, { (uint32_t)portions->n, node->function, .amount = node->self });
    }

    if (in_usec)
        VECTOR_FOREACH(portion, portions)
            portion->count = (portion->amount.weight + NSEC_PER_USEC / 2) / NSEC_PER_USEC;
    else
        rounding_apply(&(Rounding){ .all = tree->nodes.items->total }, portions);
}

/* The tree's functions are numbers of WORDS. */
static void print_stacks(const CallTree *tree, const Interner *words, bool in_usec, FILE *stream)
{
    _cleanup_vector_ Portions portions = {};
    _cleanup_vector_ Buffer line = {};
    size_t next = 0;

    count_stacks(tree, in_usec, &portions);
    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];
        const char *word = interner_text(words, node->function);

        if (walk.is_leaving) {
            line.n -= strlen(word) + 1;
            continue;
        }

        uint64_t count = node->self.samples > 0 ? portions.items[next++].count : 0;
        buffer_append(&line, word, strlen(word));
        if (count > 0) {
            fwrite(line.items, 1, line.n, stream);
            fprintf(stream, " %" PRIu64 "\n", count);
        }
        VECTOR_PUSH(&line, ';');
    }
}

static int read_words(Profile *profile, Interner *words, CallTree *ret, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = { .marks_waits = true };

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    _cleanup_free_ uint32_t *numbers = number_words(&profile->names, words);
    calltree_replace_functions(&tree, numbers, ret);
    calltree_sort(ret, compare_nodes, NULL);
    return 0;
}

int export_folded(const Options *options, Selection *selection, Output *output, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = {};
    _cleanup_(interner_free) Interner words = {};
    _cleanup_(profile_done) Profile profile = {};

    profile_init(&profile, selection);
    int r = read_words(&profile, &words, &tree, error);
    if (r < 0)
        return r;

    print_stacks(&tree, &words, profile.has_waits, output->stream);
    if (profile.info.totals.samples == 0)
        log_warning("there are no samples to export");
    warn_about_quality(&profile.info);
    return 0;
}
