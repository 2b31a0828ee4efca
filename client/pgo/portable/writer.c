/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/writer.h"

#include <inttypes.h>

#include "client/debuginfo/die.h"
#include "client/pgo/diagnostics.h"
#include "client/pgo/portable/portable.h"
#include "client/pgo/portable/sources.h"

#define HASHES_PER_ROW 12
#define BLANK_LINES_IN_ROW_MAX 3

typedef struct Writer {
    FILE *stream;
    PortableCounts counts;
    TrainedSources sources;
} Writer;

static void writer_done(Writer *writer)
{
    portable_counts_done(&writer->counts);
    trained_sources_done(&writer->sources);
}

static void put_word(const Writer *writer, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at <= ' ' || *at > '~' || strchr("%#<>{}", *at))
            fprintf(writer->stream, "%%%02X", *at);
        else
            fputc(*at, writer->stream);
}

static void put_file(const Writer *writer, const TrainedSource *file)
{
    fputs(file->is_outside ? "<" : "", writer->stream);
    put_word(writer, file->path);
    fputs(file->is_outside ? ">" : "", writer->stream);
}

static LineOrigin origin_of(const Writer *writer, const Instance *instance, Location location)
{
    return line_origins_find(&writer->counts.origins, &instance->function, location_line(location));
}

/* Begins a row of INSTANCE's body. */
static void put_place(const Writer *writer, const Instance *instance, Location location, int depth)
{
    LineOrigin origin = origin_of(writer, instance, location);
    const TrainedSource *file = trained_source(&writer->sources, origin);

    fprintf(writer->stream, "%*s", depth, "");
    if (file != trained_source(&writer->sources, origin_of(writer, instance, 0))) {
        put_file(writer, file);
        fputc(':', writer->stream);
    }
    fprintf(writer->stream, "%u", origin.line);
    if (location_discriminator(location))
        fprintf(writer->stream, ".%u", location_discriminator(location));
}

static void put_attribute(const Writer *writer, const char *key, uint64_t value)
{
    if (value > 0)
        fprintf(writer->stream, " %s=%" PRIu64, key, value);
}

/* The N COUNTS are those of one line, in the order of their discriminators. */
static void put_counts(const Writer *writer, const Instance *instance, const LineCount *counts,
                       size_t n, int depth)
{
    const LineCount *highest = &counts[--n];

    if (location_discriminator(highest->location) != DISCRIMINATOR_HIGHEST)
        return;

    put_place(writer, instance, location_make(location_line(highest->location), 0), depth);
    fprintf(writer->stream, " %" PRIu64, highest->count);
    if (n > 0 && location_discriminator(counts[n - 1].location) == DISCRIMINATOR_LOWEST) {
        n--;
        if (counts[n].count != highest->count)
            fprintf(writer->stream, " lowest=%" PRIu64, counts[n].count);
    }

    uint32_t gcc = writer->counts.producer.gcc;
    bool has_blocks = !writer->counts.is_mixed_build && (!gcc || gcc >= GCC_WITH_DISCRIMINATORS);
    bool is_default =
        n == 1 && location_discriminator(counts->location) == 0 && counts->count == highest->count;
    for (size_t i = 0; i < n && has_blocks && !is_default; i++) {
        uint32_t discriminator = location_discriminator(counts[i].location);

        fprintf(writer->stream, " .%u%c%" PRIu64, discriminator & ~DISCRIMINATOR_REDUNDANT,
                discriminator & DISCRIMINATOR_REDUNDANT ? '~' : '=', counts[i].count);
    }
    fputc('\n', writer->stream);
}

static void put_lines(const Writer *writer, const Instance *instance, int depth)
{
    const LineCount *end = instance->lines.items + instance->lines.n;

    for (const LineCount *first = instance->lines.items, *next; first < end; first = next) {
        next = first;
        while (next < end && location_line(next->location) == location_line(first->location))
            next++;
        put_counts(writer, instance, first, (size_t)(next - first), depth);

        for (const LineCount *line = first; line < next; line++)
            for (size_t i = 0; i < line->n_calls; i++) {
                put_place(writer, instance, line->location, depth);
                fputs(" calls ", writer->stream);
                put_word(writer, line->calls[i].target);
                fprintf(writer->stream, " %" PRIu64 "\n", line->calls[i].count);
            }
    }
}

static void put_instance(const Writer *writer, const Instance *instance, int depth)
{
    FILE *stream = writer->stream;

    put_word(writer, instance->function.name);
    fputc(' ', stream);
    put_file(writer, trained_source(&writer->sources, origin_of(writer, instance, 0)));
    fprintf(stream, ":%u", instance->function.line);
    put_attribute(writer, "entries", instance->head);
    put_attribute(writer, "bytes", instance->own_bytes);
    put_attribute(writer, "first", instance->first_run);
    fputs(instance->function.has_plain_name ? " plain-name" : "", stream);
    fputs(instance->has_vector_loop ? " vector-loop" : "", stream);
    fputs(instance->has_computed_gotos ? " computed-gotos" : "", stream);
    if ((instance->lines.n == 0 && instance->inlined.n == 0) || depth == PORTABLE_DEPTH_MAX) {
        fputc('\n', stream);
        return;
    }

    fputs(" {\n", stream);
    if (instance->lines.n > 0)
        put_lines(writer, instance, depth + 1);
    VECTOR_FOREACH(inlined, &instance->inlined) {
        put_place(writer, instance, (*inlined)->call_site, depth + 1);
        fputs(" inlines ", stream);
        put_instance(writer, *inlined, depth + 1);
    }
    fprintf(stream, "%*s}\n", depth, "");
}

static void put_source(const Writer *writer, const TrainedSource *file)
{
    uint32_t first = 0, next = 0;

    fputs("source ", writer->stream);
    put_file(writer, file);
    VECTOR_FOREACH(line, &file->code.lines) {
        if (!first || line->number - first >= HASHES_PER_ROW ||
            line->number - next > BLANK_LINES_IN_ROW_MAX) {
            first = next = line->number;
            fprintf(writer->stream, "\n %u", first);
        }
        for (; next < line->number; next++)
            fputs(" -", writer->stream);
        fprintf(writer->stream, " %0*x", CODE_HASH_DIGITS, line->hash);
        next++;
    }
    fputc('\n', writer->stream);
}

static int compare_sources(const void *left, const void *right)
{
    return strcmp((*(TrainedSource *const *)left)->path, (*(TrainedSource *const *)right)->path);
}

static void put_sources(const Writer *writer)
{
    _cleanup_vector_ VECTOR(TrainedSource *) files = {};

    VECTOR_FOREACH(file, &writer->sources.files)
        if (file->code.lines.n > 0)
            VECTOR_PUSH(&files, file);
    VECTOR_SORT(&files, compare_sources);
    VECTOR_FOREACH(file, &files)
        put_source(writer, *file);
}

/* Whether it is a shared library that spends a twentieth of its time in exported functions, and was
 * built to let other libraries replace those. */
static bool is_interposable(const TrainedProgram *trained, const char *name)
{
    UnitIndex *index = debug_files_units(trained->files);
    uint64_t exported = 0, all = 0;

    if (!strstr(name, ".so"))
        return false;
    VECTOR_FOREACH(unit, &index->units)
        if (strstr(die_text(unit_index_root(index, unit), DW_AT_producer) ?: "",
                   " -fno-semantic-interposition"))
            return false;

    VECTOR_FOREACH(hit, counts_hits(&trained->counts)) {
        const Symbol *symbol = symbol_table_find(debug_files_symbols(trained->files), hit->from);

        all += hit->count;
        exported += symbol && !symbol->is_local ? hit->count : 0;
    }
    return exported > all / 20;
}

/* libtool runs a program that is not installed under this prefix. */
static const char *installed_name(const char *path)
{
    return (strstr(path, "/.libs/lt-") ? startswith(basename(path), "lt-") : NULL)
               ?: basename(path);
}

static void put_header(const Writer *writer, const Training *training,
                       const SampledBinaries *binaries)
{
    FILE *stream = writer->stream;
    const Binary *code = debug_files_code(training->programs.items[0].files);
    uint32_t machine = code ? code->header.e_machine : EM_NONE;

    fprintf(stream, PORTABLE_MAGIC " %d\n", PORTABLE_VERSION);
    fputs("# A profile for compilers. See 'profctl pgo --help'.\n", stream);
    fprintf(stream, "machine %s\n",
            machine == EM_X86_64    ? "x86_64"
            : machine == EM_AARCH64 ? "aarch64"
                                    : "other");
    if (writer->counts.is_mixed_build || !writer->counts.producer.gcc)
        fprintf(stream, "compiler %s\n", writer->counts.is_mixed_build ? "mixed" : "llvm");
    else
        fprintf(stream, "compiler gcc %u\n", writer->counts.producer.gcc);
    fputs(training_has_branch_stacks(training) ? "branch-stacks\n" : "", stream);

    VECTOR_FOREACH(binary, &binaries->all)
        VECTOR_FOREACH(trained, &training->programs) {
            if (trained->path != binary->path)
                continue;

            const char *name = installed_name(binary->recorded_path);
            fputs("binary ", stream);
            put_word(writer, name);
            put_attribute(writer, "samples", binary->branch_stacks ?: binary->samples);
            fputs(is_interposable(trained, name) ? " interposable\n" : "\n", stream);
        }
}

int portable_write(Profile *profile, const SampledBinaries *binaries, SourceTree *tree,
                   FILE *stream, Error *error)
{
    _cleanup_(training_done) Training training = {};
    _cleanup_(writer_done) Writer writer = { .stream = stream };
    _cleanup_vector_ Words paths = {};

    VECTOR_FOREACH(binary, &binaries->all)
        if (binary->path)
            VECTOR_PUSH(&paths, binary->path);

    int r = training_load(&training, &paths, profile, error);
    if (r < 0)
        return r;
    r = lines_count_portable(&writer.counts, &training, error);
    if (r < 0)
        return r;
    r = trained_sources_load(&writer.sources, &writer.counts, &training, tree, error);
    if (r < 0)
        return r;

    put_header(&writer, &training, binaries);
    VECTOR_FOREACH(function, &writer.counts.profile.functions) {
        fputs("function ", stream);
        put_instance(&writer, *function, 0);
    }
    put_sources(&writer);
    fputs("end\n", stream);
    training_diagnose(&training);
    return 0;
}
