/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/pattern.h"

#include <fnmatch.h>

#include "common/base/alloc.h"
#include "common/elf/stubs.h"

#define ANONYMOUS "(anonymous namespace)"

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
        const char *symbols = startswith(at, "operator");
        size_t whole = startswith(at, ANONYMOUS) ? strlen(ANONYMOUS)
                       : symbols ? strlen("operator") + (*symbols == '(' ? strspn(symbols, "(") + 1
                                                                         : strspn(symbols, "<>=-"))
                                 : 0;

        if (whole > 0 && depth == 0) {
            whole = strnlen(at, whole);
            out = mempcpy(out, at, whole);
            at += whole - 1;
            continue;
        }
        if (depth == 0 && (*at == '(' || (*at == '.' && at > name)))
            break;

        depth += *at == '<';
        if (depth == 0 || !without_arguments)
            *out++ = *at;
        depth -= depth > 0 && *at == '>';
    }
    *out = '\0';
    return stem;
}

static bool ends_with_parts(const char *name, const char *parts)
{
    size_t length = strlen(parts), whole = strlen(name);

    return length <= whole && streq(name + whole - length, parts) &&
           (length == whole || name[whole - length - 1] == ':');
}

/* As in V8's "JS:*name /path". */
static bool matches_jit_name(const char *pattern, const char *name)
{
    const char *colon = strchr(name, ':');
    const char *rest =
        colon ? startswith(colon + 1 + strspn(colon + 1, JIT_TIER_MARKS), pattern) : NULL;

    return rest && *rest == ' ' && colon[1] != ':';
}

bool pattern_matches_function(const char *pattern, const char *name)
{
    if (pattern_matches(pattern, name) || ends_with_parts(name, pattern) ||
        matches_jit_name(pattern, name))
        return true;
    if (*name == '[' || strstr(name, STUB_SUFFIX))
        return false;

    _cleanup_free_ char *stem = stem_of(name, false), *bare = stem_of(name, true);
    return ends_with_parts(stem, pattern) || ends_with_parts(bare, pattern);
}
