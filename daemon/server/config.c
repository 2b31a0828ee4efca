#include "daemon/server/config.h"

#include <grp.h>
#include <ini.h>
#include <strings.h>

#include "common/base/io.h"
#include "common/base/parse.h"

static const Config defaults = {
    .admin_group = NO_GROUP,
    .connections_per_user = 1024,
    .running_per_user = 256,
    .ring_memory_per_user = 4 * GIB,
    .recording_size = 4 * GIB,
    .keep_free = GIB,
};

static int parse_group(const char *text, void *out)
{
    const struct group *group = *text ? getgrnam(text) : NULL;
    uint64_t number = NO_GROUP;

    if (*text && !group && parse_unsigned(text, NO_GROUP - 1, &number) < 0)
        return -EINVAL;
    *(gid_t *)out = group ? group->gr_gid : (gid_t)number;
    return 0;
}

static int parse_count(const char *text, void *out)
{
    return parse_unsigned(text, UINT32_MAX, out);
}

static int parse_bytes(const char *text, void *out)
{
    return parse_size(text, out);
}

#define SETTING(name, parse, expected)                                                             \
    {                                                                                              \
#name, offsetof(Config, name), parse, expected                                             \
    }

static const struct {
    const char *name;
    size_t offset;
    int (*parse)(const char *text, void *out);
    const char *expected;
} settings[] = {
    SETTING(admin_group, parse_group, "a known group or a gid"),
    SETTING(connections_per_user, parse_count, "a whole number"),
    SETTING(running_per_user, parse_count, "a whole number"),
    SETTING(ring_memory_per_user, parse_bytes, "a size, such as 512M"),
    SETTING(recording_size, parse_bytes, "a size, such as 512M"),
    SETTING(keep_free, parse_bytes, "a size, such as 512M"),
};

typedef struct Parser {
    FILE *file;
    char *buffer;
    size_t capacity;
    int line, failed_line;
    Config config;
    Error error;
} Parser;

#define FAIL(parser, ...)                                                                          \
    ((parser)->failed_line = (parser)->line, error_format(&(parser)->error, __VA_ARGS__))

/* inih would take an indented line for the continuation of the one before. */
static char *read_line(char *out, int size, void *userdata)
{
    Parser *parser = userdata;

    if (parser->failed_line || getline(&parser->buffer, &parser->capacity, parser->file) < 0)
        return NULL;

    const char *text = skip_spaces(parser->buffer);
    parser->line++;
    if (snprintf(out, size, "%s", text) >= size && *text != '#' && *text != ';') {
        FAIL(parser, "the line is longer than %d bytes", size - 2);
        return NULL;
    }

    /* inih ends a value only at " ;". */
    out[strcspn(out, "#")] = '\0';
    return out;
}

static int take_setting(void *userdata, const char *section, const char *name, const char *value)
{
    Parser *parser = userdata;

    ARRAY_FOREACH(setting, settings) {
        if (strcasecmp(setting->name, name) != 0)
            continue;
        if (setting->parse(value, (char *)&parser->config + setting->offset) < 0)
            FAIL(parser, "%s must be %s, not '%s'", setting->name, setting->expected, value);
        return true;
    }
    FAIL(parser, "unknown setting '%s'; see profd.conf(5)", name);
    return true;
}

int config_load(const char *path, bool required, Config *ret, Error *error)
{
    _cleanup_(fclosep) FILE *file = fopen(path, "re");
    Parser parser = { .file = file, .config = defaults };

    if (!file && (required || errno != ENOENT))
        return error_set_errno(error, "cannot open %s: %m", path);

    int bad_line = file ? ini_parse_stream(read_line, &parser, take_setting, &parser) : 0;
    free(parser.buffer);
    if (file && ferror(file))
        return error_set_errno(error, "cannot read %s: %m", path);
    if (bad_line != 0)
        return error_set(error, -EINVAL, "%s:%d: expected NAME = VALUE", path, bad_line);
    if (parser.failed_line)
        return error_set(error, -EINVAL, "%s:%d: %s", path, parser.failed_line,
                         parser.error.message);

    *ret = parser.config;
    return 0;
}
