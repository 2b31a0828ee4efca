/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/pattern.h"

#include <fnmatch.h>

#include "client/analysis/short-name.h"
#include "common/base/alloc.h"
#include "common/elf/stubs.h"

/* "[libc.so.6]" is a name, not a wildcard's character class. */
bool pattern_matches(const char *pattern, const char *name)
{
    return streq(pattern, name) || (strpbrk(pattern, "*?") && fnmatch(pattern, name, 0) == 0);
}

/* Up to the parameters, and with WITHOUT_ARGUMENTS with no "<...>". */
static char *stem_of(const char *name, bool without_arguments)
{
    char *stem = must_strdup(name), *out = stem;
    int depth = 0;

    for (const char *at = name; *at; at++) {
        size_t whole = name_keyword_length(at);

        if (whole > 0 && depth == 0) {
            out = mempcpy(out, at, whole);
            at += whole - 1;
            continue;
        }
        if (depth == 0 && (*at == '(' || (*at == '.' && at > name)))
            break;

        /* Rust writes f::<T>. */
        if (depth == 0 && without_arguments && startswith(at, "::<"))
            at += strlen("::");
        depth += *at == '<';
        if (depth == 0 || !without_arguments)
            *out++ = *at;
        depth -= depth > 0 && *at == '>';
    }
    *out = '\0';
    return stem;
}

static bool ends_with_parts(const char *name, const char *parts, char separator)
{
    size_t length = strlen(parts), whole = strlen(name);

    return length <= whole && streq(name + whole - length, parts) &&
           (length == whole || name[whole - length - 1] == separator);
}

/* As in V8's "JS:*name /path". */
static bool matches_jit_name(const char *pattern, const char *name)
{
    const char *colon = strchr(name, ':');
    const char *rest =
        colon ? startswith(colon + 1 + strspn(colon + 1, JIT_TIER_MARKS), pattern) : NULL;

    return rest && *rest == ' ' && colon[1] != ':';
}

/* "[libz.so.1]" stands for all of that file's functions without a name. */
static bool matches_nameless(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);

    return *name == '[' && length > 2 && pattern[length - 1] == ']' &&
           strncmp(pattern, name, length - 1) == 0 && startswith(name + length - 1, "+0x");
}

bool pattern_matches_function(const char *pattern, const char *name)
{
    if (pattern_matches(pattern, name) || ends_with_parts(name, pattern, ':') ||
        matches_jit_name(pattern, name) || matches_nameless(pattern, name))
        return true;
    if (*name == '[' || strstr(name, STUB_SUFFIX))
        return false;

    /* Go's names are as in "net/http.(*Server).Serve", and GCC's as in "parse.cold". */
    if (!streq(pattern, "cold") && strchr(name, '.') &&
        (ends_with_parts(name, pattern, '.') || ends_with_parts(name, pattern, '/')))
        return true;

    _cleanup_free_ char *stem = stem_of(name, false), *bare = stem_of(name, true);
    _cleanup_free_ char *shown = name_shorten(name);
    return ends_with_parts(stem, pattern, ':') || ends_with_parts(bare, pattern, ':') ||
           ends_with_parts(shown, pattern, ':');
}

bool pattern_matches_script_function(const char *pattern, const char *name)
{
    const char *wanted_file = strstr(pattern, " ("), *file = strstr(name, " (");
    _cleanup_free_ char *wanted =
        MUST(strndup(pattern, wanted_file ? (size_t)(wanted_file - pattern) : SIZE_MAX));
    _cleanup_free_ char *function = MUST(strndup(name, file ? (size_t)(file - name) : SIZE_MAX));

    if (pattern_matches(pattern, name))
        return true;
    if (wanted_file && !(file && ends_with_parts(file + 2, wanted_file + 2, '/')))
        return false;
    return pattern_matches(wanted, function) || ends_with_parts(function, wanted, '.');
}
