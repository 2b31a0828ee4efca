/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/cgroup-name.h"

#include "common/base/io.h"
#include "common/base/vector.h"

#define SLICE_SUFFIX ".slice"

/* The kinds of unit that have a cgroup. */
static const char *const unit_suffixes[] = { ".service", ".scope", ".socket",
                                             ".mount",   ".swap",  SLICE_SUFFIX };

/* Appends what follows FROM in PATH to TO. NULL if PATH is not within FROM. */
static char *rebase(const char *path, const char *from, const char *to)
{
    if (!cgroup_name_is_within(path, from))
        return NULL;

    const char *rest = streq(path, from) ? "" : path + strlen(from) - streq(from, "/");
    return must_asprintf("%s%s", *rest && streq(to, "/") ? "" : to, rest);
}

/* On a host that also has version 1, the mount is not in the usual place. */
static char *translate(const char *path, bool to_directory)
{
    _cleanup_free_ char *mounts = NULL;
    char *result = NULL;

    read_file_at(AT_FDCWD, "/proc/self/mountinfo", &mounts);
    for (char *rest = mounts, *line; !result && (line = strsep(&rest, "\n"));) {
        _cleanup_free_ char *root = NULL, *point = NULL;

        if (strstr(line, " - cgroup2 ") && sscanf(line, "%*s %*s %*s %ms %ms", &root, &point) == 2)
            result = to_directory ? rebase(path, root, point) : rebase(path, point, root);
    }
    return result;
}

int cgroup_directory_of(const char *name, char **ret)
{
    char *directory = translate(name, true);
    if (!directory)
        return -ENOENT;

    *ret = directory;
    return 0;
}

int cgroup_name_parse(const char *text, char **ret, Error *error)
{
    _cleanup_free_ char *copy = must_strdup(startswith(text, "0::") ?: text);
    _cleanup_vector_ Buffer path = {};

    copy[strcspn(copy, "\r\n")] = '\0';
    if (!*copy)
        return error_set(error, -EINVAL, "the cgroup's name is empty");

    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (streq(part, ".."))
            return error_set(error, -EINVAL, "a cgroup's name cannot contain '..'");
        if (*part && !streq(part, ".")) {
            VECTOR_PUSH(&path, '/');
            buffer_append(&path, part, strlen(part));
        }
    }
    buffer_append_string(&path, path.n == 0 ? "/" : "");

    *ret = translate((char *)path.items, false) ?: must_strdup((char *)path.items);
    return 0;
}

bool cgroup_name_is_within(const char *name, const char *ancestor)
{
    const char *rest = startswith(name, streq(ancestor, "/") ? "" : ancestor);

    return *name && rest && (*rest == '/' || *rest == '\0');
}

static const char *unit_suffix(const char *text)
{
    ARRAY_FOREACH(suffix, unit_suffixes)
        if (streq(strrchr(text, '.') ?: "", *suffix))
            return *suffix;
    return NULL;
}

char *unit_name_complete(const char *text)
{
    return must_asprintf("%s%s", text, unit_suffix(text) ? "" : ".service");
}

/* systemd puts an underscore ahead of a name that could clash with one of the kernel's files in a
 * cgroup. */
static const char *next_unit(char **rest)
{
    for (const char *part; (part = strsep(rest, "/"));)
        if (unit_suffix(part))
            return part + (*part == '_');
    return NULL;
}

char *cgroup_name_unit(const char *name)
{
    _cleanup_free_ char *copy = must_strdup(name);
    char *rest = copy;

    for (const char *unit; (unit = next_unit(&rest));)
        if (!streq(strrchr(unit, '.'), SLICE_SUFFIX))
            return must_strdup(unit);
    return NULL;
}

bool cgroup_name_is_in_unit(const char *name, const char *unit)
{
    _cleanup_free_ char *copy = must_strdup(name);
    char *rest = copy;

    for (const char *found; (found = next_unit(&rest));)
        if (streq(found, unit))
            return true;
    return *name && streq(unit, "-.slice");
}
