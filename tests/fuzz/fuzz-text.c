/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What people type, the names of functions, and the text files of /proc. */
#include <assert.h>

#include "client/analysis/pattern.h"
#include "client/analysis/short-name.h"
#include "client/util/terminal.h"
#include "common/base/cgroup-name.h"
#include "common/base/credentials.h"
#include "common/base/parse.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/times.h"
#include "common/perf/kallsyms.h"
#include "daemon/server/base/config-reader.h"
#include "tests/fuzz/fuzz.h"

static void mask_words(const char *words, size_t size)
{
    _cleanup_vector_ Buffer masked = {};
    ptrdiff_t missing_words = 0;

    mask_command_line(words, size, &masked);
    for (size_t i = 0; i < size; i++)
        missing_words += words[i] == '\0';
    VECTOR_FOREACH(byte, &masked)
        missing_words -= *byte == '\0';
    assert(missing_words == 0);
}

static void read_settings(char *text, size_t size)
{
    ConfigReader reader;
    ConfigEntry entry;
    Error error;

    if (config_reader_init(&reader, text, size, &error) == 0)
        while (config_reader_next(&reader, &entry, &error) > 0)
            assert(!strpbrk(entry.value, "\r\n"));
}

static void shorten_name(const char *name, const char *escaped, int columns)
{
    _cleanup_free_ char *short_name = name_shorten(name), *fitted = text_fit(escaped, columns);

    assert(text_columns(fitted) <= columns);
    assert(strlen(short_name) <= 3 * strlen(name));
    pattern_matches_function("find", name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_free_ char *text = fuzz_text(data, size), *line = must_strdup(text);
    _cleanup_free_ char *escaped = text_escape(text), *cgroup = NULL;
    _cleanup_vector_ IdVector cpus = {};
    _cleanup_vector_ Buffer packed = {};
    _cleanup_(task_status_done) TaskStatus status = {};
    KernelSymbols symbols;
    MapsEntry entry;
    uint64_t number;
    Error error;

    assert(text_is_utf8(escaped, strlen(escaped)) && !strpbrk(escaped, "\033\n"));
    shorten_name(text, escaped, 10 + (int)(size % 70));
    parse_size(text, &number);
    parse_cpu_list(text, &cpus);
    parse_duration(text, &number, &error);
    parse_timestamp(text, UINT64_C(1800000000000000), &number, &error);
    if (cgroup_name_parse(text, &cgroup, &error) == 0)
        assert(*cgroup == '/' && !strstr(cgroup, "/../"));
    free(cgroup_name_unit(text));
    maps_entry_parse(line, &entry);
    task_status_parse(text, &status);
    if (kallsyms_pack(text, &packed) == 0 && kallsyms_view(packed.items, packed.n, &symbols) == 0)
        kallsyms_find(&symbols, UINT64_C(0xffffffff81000010));

    _cleanup_free_ char *bytes = memcpy(must_calloc(size + 1, 1), data, size);
    mask_words(bytes, size + 1);
    read_settings(bytes, size);
    return 0;
}
