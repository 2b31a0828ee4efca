/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A portable profile, and after a NUL a source file, which stands in for each of the profile's. */
#include <assert.h>

#include "client/pgo/portable/convert.h"
#include "tests/fuzz/fuzz.h"

static void map_lines(const Portable *profile, const SourceCode *code)
{
    VECTOR_FOREACH(function, &profile->functions) {
        _cleanup_(line_map_done) LineMap map;

        line_map_init(&map, &portable_file(profile, function->declaration.file)->lines, code);
        line_map_find_declaration(&map, function->declaration.line, function->name);
        assert(map.n_same <= code->lines.n);
    }
}

/* An empty tree has none of the files, so all counts are used as they are. */
static void convert(const Portable *profile)
{
    _cleanup_(source_tree_done)
        SourceTree tree = { must_strdup("/nonexistent"), .is_indexed = true };
    _cleanup_(fit_done) Fit fit = {};
    static char macros[] = "#define __x86_64__ 1\n";
    Error error;

    if (fit_init(&fit, profile, &tree, &error) < 0)
        return;

    FILE *stream = MUST(fopen("/dev/null", "we"));
    portable_convert(&fit, &(Compiler){ .gcc = 12, .macros = macros }, stream, NULL);
    portable_convert(&fit, &(Compiler){ .gcc = 16, .macros = macros }, stream, NULL);
    portable_convert(&fit, &(Compiler){ .clang = 19, .macros = macros }, stream, NULL);
    fclose(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_free_ char *text = MUST(strndup((const char *)data, size));
    _cleanup_(source_code_done) SourceCode code = {};
    _cleanup_(portable_done) Portable profile = {};
    size_t length = strlen(text);
    Error error;

    source_code_parse(&code, (const char *)data + length, size - length);
    if (portable_parse(&profile, text, length, &error) < 0)
        return 0;

    map_lines(&profile, &code);
    convert(&profile);
    return 0;
}
