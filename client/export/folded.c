/* "process;outermost;...;leaf COUNT", one line for each distinct stack, in sorted order. */
#include <inttypes.h>

#include "client/analysis/profile.h"
#include "client/export/formats.h"
#include "client/wording.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define NAME_TRUNCATED "[truncated]"

/* A line's prefix. Ids count from 1, and 0 is the empty prefix. */
typedef struct Prefix {
    uint32_t id, parent;
    const char *word;
    uint64_t samples;
} Prefix;

typedef struct Folder {
    Profile profile;
    Interner words;
    IdVector word_of_function;
    VECTOR(Prefix) prefixes;
    Map by_parent_and_word;
    Map by_root_and_node; /* in the current segment */
} Folder;

static void folder_done(Folder *folder)
{
    profile_done(&folder->profile);
    interner_free(&folder->words);
    vector_free(&folder->word_of_function);
    vector_free(&folder->prefixes);
    map_free(&folder->by_parent_and_word);
    map_free(&folder->by_root_and_node);
}

static uint32_t make_word(Folder *folder, const char *name, const char *suffix)
{
    _cleanup_free_ char *escaped = text_escape(*name ? name : NAME_UNKNOWN);
    _cleanup_free_ char *word = must_asprintf("%s%s", escaped, suffix);

    for (char *separator = word; (separator = strchr(separator, ';'));)
        *separator = ':';
    return intern(&folder->words, 0, word);
}

static uint32_t word_of_frame(Folder *folder, uint32_t frame)
{
    Profile *profile = &folder->profile;
    uint32_t function = profile_frame_function(profile, frame);

    VECTOR_EXTEND(&folder->word_of_function, function);
    uint32_t *word = &folder->word_of_function.items[function - 1];
    if (!*word) {
        bool in_kernel = profile_object(profile, profile_frame_object(profile, frame))->is_kernel;
        *word =
            make_word(folder, profile_function_name(profile, function), in_kernel ? "_[k]" : "");
    }
    return *word;
}

static uint32_t extend(Folder *folder, uint32_t parent, uint32_t word)
{
    uint32_t id = (uint32_t)map_get(&folder->by_parent_and_word, map_key(parent, word));

    if (!id) {
        id = (uint32_t)folder->prefixes.n + 1;
        VECTOR_PUSH(&folder->prefixes, { id, parent, interner_text(&folder->words, word), 0 });
        map_put(&folder->by_parent_and_word, map_key(parent, word), id);
    }
    return id;
}

/* The reader bounds the depth. */
static uint32_t extend_by_stack(Folder *folder, uint32_t root, uint32_t node)
{
    uint32_t id = node ? (uint32_t)map_get(&folder->by_root_and_node, map_key(root, node)) : root;

    if (!id) {
        const SegmentNode *call = &folder->profile.segment.nodes.items[node - 1];
        uint32_t caller = extend_by_stack(folder, root, call->parent);

        id = extend(folder, caller, word_of_frame(folder, call->frame));
        map_put(&folder->by_root_and_node, map_key(root, node), id);
    }
    return id;
}

static uint32_t root_of_thread(Folder *folder, uint32_t thread)
{
    const RecordingReader *recording = folder->profile.recording;
    uint32_t process = thread ? recording->threads.items[thread - 1].process : 0;
    const char *name = process ? recording->processes.items[process - 1].name : NAME_UNATTRIBUTED;

    return extend(folder, 0, make_word(folder, name, ""));
}

static void fold_recording(Folder *folder)
{
    Profile *profile = &folder->profile;
    _cleanup_free_ uint32_t *roots = must_calloc(profile->recording->threads.n + 1, sizeof *roots);
    uint32_t truncated = make_word(folder, NAME_TRUNCATED, "");

    while (profile_next_segment(profile)) {
        VECTOR_FOREACH(sample, &profile->segment.samples) {
            if (!roots[sample->thread])
                roots[sample->thread] = root_of_thread(folder, sample->thread);

            uint32_t id = roots[sample->thread];
            if (sample->flags & SAMPLE_TRUNCATED)
                id = extend(folder, id, truncated);
            id = extend_by_stack(folder, id, sample->stack);
            folder->prefixes.items[id - 1].samples++;
        }
        map_free(&folder->by_root_and_node);
    }
}

static int compare_prefixes(const void *left, const void *right)
{
    const Prefix *a = left, *b = right;

    return COMPARE(a->parent, b->parent) ?: strcmp(a->word, b->word);
}

static void print_children(const Folder *folder, uint32_t id, Buffer *line, FILE *stream)
{
    size_t length = line->n;

    for (size_t i = id ? VECTOR_UPPER_BOUND(&folder->prefixes, parent, id - 1) : 0;
         i < folder->prefixes.n && folder->prefixes.items[i].parent == id; i++) {
        const Prefix *prefix = &folder->prefixes.items[i];

        buffer_append(line, prefix->word, strlen(prefix->word));
        if (prefix->samples > 0) {
            fwrite(line->items, 1, line->n, stream);
            fprintf(stream, " %" PRIu64 "\n", prefix->samples);
        }
        VECTOR_PUSH(line, ';');
        print_children(folder, prefix->id, line, stream);
        line->n = length;
    }
}

int export_folded(const Options *options, Selection *selection, Output *output, Error *error)
{
    _cleanup_(folder_done) Folder folder = {};
    _cleanup_vector_ Buffer line = {};
    const RecordingInfo *info = &folder.profile.info;

    profile_init(&folder.profile, selection);
    while (profile_next_recording(&folder.profile))
        fold_recording(&folder);

    int r = profile_result(&folder.profile, error);
    if (r < 0)
        return r;

    VECTOR_SORT(&folder.prefixes, compare_prefixes);
    print_children(&folder, 0, &line, output->stream);

    if (info->totals.samples == 0)
        log_warning("there are no samples to export");
    if (info->frequency == 0 && info->period == 0)
        log_warning(
            "the recordings were sampled at different rates, so their counts do not compare");
    warn_about_quality(info);
    return 0;
}
