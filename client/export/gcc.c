/* The file that GCC's -fauto-profile reads. docs/autofdo.md has the layout. */
#include <endian.h>

#include "client/export/formats.h"
#include "client/feedback/source-profile.h"
#include "client/feedback/verdict.h"
#include "common/base/log.h"
#include "common/base/parse.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define HISTOGRAM_OF_CALLS 7
#define FILE_UNKNOWN UINT32_MAX

#define GCC_OLDEST 12
#define GCC_WITH_DISCRIMINATORS 13
#define GCC_WITH_VERSION_3 16

/* Millionths of the sum of all counts. */
static const uint32_t cutoffs[] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999
};

typedef struct Writer {
    uint32_t version;
    Interner names;
    VECTOR(uint64_t) counts;
    Buffer functions, section;
} Writer;

static void writer_done(Writer *writer)
{
    interner_free(&writer->names);
    vector_free(&writer->counts);
    vector_free(&writer->functions);
    vector_free(&writer->section);
}

static void put32(Buffer *out, uint64_t value)
{
    buffer_append(out, &(uint32_t){ htole32((uint32_t)value) }, sizeof(uint32_t));
}

static void put64(Buffer *out, uint64_t value)
{
    buffer_append(out, &(uint64_t){ htole64(value) }, sizeof value);
}

static void put_instance(Writer *writer, const Instance *instance)
{
    Buffer *out = &writer->functions;

    put32(out, intern(&writer->names, 0, instance->name) - 1);
    put32(out, instance->lines.n);
    put32(out, instance->inlined.n);
    VECTOR_FOREACH(line, &instance->lines) {
        put32(out, line->location);
        put32(out, line->n_calls);
        put64(out, line->count);
        for (size_t i = 0; i < line->n_calls; i++) {
            put32(out, HISTOGRAM_OF_CALLS);
            put64(out, intern(&writer->names, 0, line->calls[i].target) - 1);
            put64(out, line->calls[i].count);
        }
        VECTOR_PUSH(&writer->counts, line->count);
    }
    VECTOR_FOREACH(inlined, &instance->inlined) {
        put32(out, (*inlined)->call_site);
        put_instance(writer, *inlined);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void put_summary(Writer *writer, const SourceProfile *profile, Buffer *out)
{
    uint64_t total = 0, highest_head = 0, sum = 0;
    size_t n = 0;

    VECTOR_SORT(&writer->counts, compare_descending);
    VECTOR_FOREACH(function, &profile->functions) {
        total += (*function)->total;
        highest_head = MAX(highest_head, (*function)->head);
    }

    put32(out, TAG_SUMMARY);
    put64(out, total);
    put64(out, writer->counts.n > 0 ? writer->counts.items[0] : 0);
    put64(out, highest_head);
    put64(out, writer->counts.n);
    put64(out, profile->functions.n);
    put64(out, ELEMENTSOF(cutoffs));
    ARRAY_FOREACH(cutoff, cutoffs) {
        while (n < writer->counts.n && (double)sum < (double)total * *cutoff / 1e6)
            sum += writer->counts.items[n++];
        put32(out, *cutoff);
        put64(out, n > 0 ? writer->counts.items[n - 1] : 0);
        put64(out, n);
    }
}

static void put_names(const Writer *writer, Buffer *out)
{
    if (writer->version >= 3)
        put32(out, 0); /* source files */
    put32(out, interner_count(&writer->names));
    for (uint32_t id = 1; id <= interner_count(&writer->names); id++) {
        put32(out, strlen(interner_text(&writer->names, id)) + 1);
        buffer_append_string(out, interner_text(&writer->names, id));
        if (writer->version >= 3)
            put32(out, FILE_UNKNOWN);
    }
}

static void put_section(Buffer *out, uint32_t tag, const Buffer *body)
{
    put32(out, tag);
    put32(out, body->n);
    buffer_append(out, body->items, body->n);
}

static void write_profile(const SourceProfile *profile, uint32_t version, FILE *stream)
{
    _cleanup_(writer_done) Writer writer = { .version = version };
    _cleanup_vector_ Buffer file = {};

    /* GCC takes index 0 for "no such name". */
    intern(&writer.names, 0, "");

    put32(&writer.functions, profile->functions.n);
    VECTOR_FOREACH(function, &profile->functions) {
        put64(&writer.functions, (*function)->head);
        if (version >= 3)
            put64(&writer.functions, 0); /* when it first ran */
        put_instance(&writer, *function);
    }
    put_names(&writer, &writer.section);

    put32(&file, MAGIC);
    put32(&file, version);
    put32(&file, 0);
    if (version >= 3)
        put_summary(&writer, profile, &file);
    put_section(&file, TAG_NAMES, &writer.section);
    put_section(&file, TAG_FUNCTIONS, &writer.functions);
    put_section(&file, TAG_MODULES, &(Buffer){ (uint8_t[4]){}, 4, 4 });
    fwrite(file.items, 1, file.n, stream);
}

DEFINE_CLEANUP(FILE *, pclose)

/* If $CC is clang, it lacks this option. */
#define VERSION_QUERY "{ ${CC:-gcc} -dumpfullversion || gcc -dumpfullversion; } 2> /dev/null"

static int find_gcc_version(const Options *options, uint64_t *ret, Error *error)
{
    _cleanup_(pclosep) FILE *compiler = options->gcc_version ? NULL : popen(VERSION_QUERY, "re");
    char text[32] = "";

    if (compiler && fgets(text, sizeof text, compiler))
        text[strcspn(text, ".-")] = '\0';

    *ret = options->gcc_version;
    if (!*ret && parse_unsigned(text, UINT32_MAX, ret) < 0)
        return error_set(error, -ENOENT,
                         "cannot ask $CC or gcc for its version; give --gcc-version, such as 14");
    if (*ret < GCC_OLDEST)
        return error_set(error, -EOPNOTSUPP, "the profile needs GCC %d or later, not GCC %u",
                         GCC_OLDEST, (unsigned)*ret);
    return 0;
}

static Discriminators discriminators_of(uint64_t gcc)
{
    if (gcc >= GCC_WITH_VERSION_3)
        return DISCRIMINATORS_GCC_16;
    return gcc >= GCC_WITH_DISCRIMINATORS ? DISCRIMINATORS_PLAIN : DISCRIMINATORS_DROPPED;
}

int export_gcc(const Options *options, Selection *selection, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};
    _cleanup_(source_profile_done) SourceProfile profile = {};
    uint64_t gcc = 0;

    int r = find_gcc_version(options, &gcc, error)
                ?: training_load(&training, options, selection, error);
    if (r < 0)
        return r;

    r = source_profile_build(&profile, &training, discriminators_of(gcc), error);
    if (r < 0)
        return r;

    write_profile(&profile, gcc >= GCC_WITH_VERSION_3 ? 3 : 2, output->stream);
    log_info("the profile is for GCC %u", (unsigned)gcc);
    verdict_summarize(&training);
    return 0;
}
