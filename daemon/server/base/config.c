/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/config.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/base/bounds.h"
#include "common/base/cgroup-name.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/parse.h"
#include "common/base/times.h"
#include "daemon/server/base/config-reader.h"

#define ID_NOBODY 65534
#define DRAIN_THREADS_MAX 64
#define FILE_BYTES_MAX MIB

static const Config defaults = {
    .admin_group = NO_GROUP,
    .allow_group = NO_GROUP,
    .kernel_frames = true,
    .log_level = LOG_INFO,
    .memory_per_user = 16 * GIB,
    .stored_per_user = 4 * GIB,
    .stored_in_all.share = 0.1,
    .keep_for = USEC_PER_SEC * 86400 * 30,
    .connections_per_user = 1024,
    .running_per_user = 256,
    .ring_memory_per_user = 4 * GIB,
    .recording_size = 4 * GIB,
    .keep_free = GIB,
    .service_user = { .uid = ID_NOBODY, .gid = ID_NOBODY },
    /* A prime, so that samples do not keep step with periodic work. */
    .always_on_frequency = 19,
    .always_on_slice = 300 * USEC_PER_SEC,
    .always_on_size = GIB,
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

static int parse_threads(const char *text, void *out)
{
    return parse_unsigned(text, DRAIN_THREADS_MAX, out);
}

static int parse_bytes(const char *text, void *out)
{
    return parse_size(text, out);
}

static int parse_cpus(const char *text, void *out)
{
    return parse_decimal_prefix(&text, out) ?: *text || *(double *)out <= 0 ? -EINVAL : 0;
}

/* A bare 10 would mean bytes, and remove everything. */
static int parse_quota(const char *text, void *out)
{
    return parse_size(text, out) ?: !strpbrk(text, "KMGTkmgt") || !*(uint64_t *)out ? -EINVAL : 0;
}

static int parse_portion(const char *text, void *out)
{
    DiskLimit *portion = out;

    *portion = (DiskLimit){};
    if (!strchr(text, '%'))
        return parse_quota(text, &portion->bytes);
    if (parse_decimal_prefix(&text, &portion->share) < 0 || !streq(text, "%") ||
        portion->share <= 0 || portion->share > 100)
        return -EINVAL;
    portion->share /= 100;
    return 0;
}

static int parse_time(const char *text, void *out)
{
    Error ignored;

    return parse_duration(text, out, &ignored) ?: *(uint64_t *)out < USEC_PER_SEC ? -ERANGE : 0;
}

/* A bare 30 would mean seconds, and 6M minutes. */
static int parse_age(const char *text, void *out)
{
    *(uint64_t *)out = 0;
    if (strcasecmp(text, "forever") == 0)
        return 0;

    const char *unit = text + strspn(text, "0123456789. \t");
    return *unit && strcasecmp(unit, "m") != 0 ? parse_time(text, out) : -EINVAL;
}

static int parse_service_user(const char *text, void *out)
{
    const struct passwd *user = getpwnam(text);
    uint64_t uid = user ? user->pw_uid : 0;

    if ((!user && parse_unsigned(text, UINT32_MAX - 1, &uid) < 0) || uid == 0)
        return -EINVAL;
    *(Peer *)out = (Peer){ .uid = (uid_t)uid, .gid = user ? user->pw_gid : ID_NOBODY };
    return 0;
}

static int parse_switch(const char *text, void *out)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    ARRAY_FOREACH(word, words)
        if (strcasecmp(*word, text) == 0) {
            *(bool *)out = (word - words) % 2;
            return 0;
        }
    return -EINVAL;
}

static int parse_cgroup(const char *text, void *out)
{
    _cleanup_free_ char *name = NULL;
    Error ignored;

    int r = *text ? cgroup_name_parse(text, &name, &ignored) : 0;
    if (r == 0)
        snprintf(out, PATH_MAX, "%s", name ?: "");
    return r;
}

static int parse_frequency(const char *text, void *out)
{
    _cleanup_free_ char *number = MUST(strndup(text, strcspn(text, "Hh")));
    const char *unit = text + strlen(number);

    if (*unit && strcasecmp(unit, "Hz") != 0)
        return -EINVAL;
    return parse_unsigned(number, LIMIT_FREQUENCY, out) ?: *(uint64_t *)out == 0 ? -ERANGE : 0;
}

static int parse_budget(const char *text, void *out)
{
    return parse_size(text, out) ?: *(uint64_t *)out < MIB ? -ERANGE : 0;
}

static int parse_level(const char *text, void *out)
{
    return log_parse_level(text, out);
}

#define SETTING(member, parser, expectation)                                                       \
    {                                                                                              \
        .name = #member, .offset = offsetof(Config, member), .parse = parser,                      \
        .expected = expectation                                                                    \
    }

typedef struct Setting {
    const char *name;
    size_t offset;
    int (*parse)(const char *text, void *out);
    const char *expected;
} Setting;

static const Setting settings[] = {
    SETTING(admin_group, parse_group, "a known group or a gid"),
    SETTING(allow_group, parse_group, "a known group or a gid"),
    SETTING(kernel_frames, parse_switch, "yes or no"),
    SETTING(memory_per_user, parse_quota, "a size above 0 with its unit, such as 512M"),
    SETTING(cpus_per_user, parse_cpus, "a number above 0, such as 1.5"),
    SETTING(stored_per_user, parse_quota, "a size above 0 with its unit, such as 512M"),
    SETTING(stored_in_all, parse_portion, "a size or share above 0 with its unit: 50G or 10%"),
    SETTING(keep_for, parse_age, "a time with its unit (min, hours, days, weeks), or forever"),
    SETTING(connections_per_user, parse_count, "a whole number"),
    SETTING(running_per_user, parse_count, "a whole number"),
    SETTING(drain_threads, parse_threads, "a number up to 64"),
    SETTING(ring_memory_per_user, parse_bytes, "a size, such as 512M"),
    SETTING(recording_size, parse_bytes, "a size, such as 512M"),
    SETTING(keep_free, parse_bytes, "a size, such as 512M"),
    SETTING(service_user, parse_service_user, "a known user or a uid, and not root"),
    SETTING(log_level, parse_level, "error, warning, info or debug"),
    SETTING(always_on, parse_switch, "yes or no"),
    SETTING(always_on_cgroup, parse_cgroup, "a cgroup's name or directory"),
    SETTING(always_on_frequency, parse_frequency, "from 1 to 20000 samples a second"),
    SETTING(always_on_slice, parse_time, "a time of at least a second, such as 5min"),
    SETTING(always_on_size, parse_budget, "a size of at least 1M"),
};

typedef struct Parser {
    const char *path;
    Config config;
    ConfigEntry earlier[ELEMENTSOF(settings)]; /* the last line that gave each setting */
} Parser;

static bool takes_name(const Setting *setting)
{
    return setting->parse == parse_group || setting->parse == parse_service_user ||
           setting->parse == parse_cgroup;
}

/* A mistake in who is served must not pass for a setting that serves everyone. */
static int check_ambiguity(const Setting *setting, const ConfigEntry *entry,
                           const ConfigEntry *earlier, Error *error)
{
    if (takes_name(setting) && entry->touches_comment)
        return error_set(error, -EINVAL,
                         "a comment takes the place of the value of %s, or of its end; write a "
                         "number without '#', quote a name that has one, or move the comment",
                         setting->name);
    if (setting->parse == parse_group && earlier->line && !streq(earlier->value, entry->value))
        return error_set(error, -EINVAL, "%s takes one group, and line %u has named another",
                         setting->name, earlier->line);
    return 0;
}

static int take_setting(Parser *parser, const ConfigEntry *entry, Error *error)
{
    ARRAY_FOREACH(setting, settings) {
        if (strcasecmp(setting->name, entry->name) != 0)
            continue;

        ConfigEntry *earlier = &parser->earlier[setting - settings];
        int r = check_ambiguity(setting, entry, earlier, error);
        if (r < 0)
            return r;

        if (setting->parse(entry->value, (char *)&parser->config + setting->offset) < 0)
            return error_set(error, -EINVAL, "%s must be %s, not '%s'", setting->name,
                             setting->expected, entry->value);

        if (earlier->line && !streq(earlier->value, entry->value))
            log_warning("%s:%u: %s overrides line %u", parser->path, entry->line, setting->name,
                        earlier->line);
        *earlier = *entry;
        return 0;
    }
    return error_set(error, -EINVAL, "unknown setting '%s'; see profd.conf(5)", entry->name);
}

static void warn_if_below(const char *path, const char *name, uint64_t value, uint64_t least)
{
    if (value < least)
        log_warning("%s: %s is %" PRIu64 ", and 'profctl record' needs at least %" PRIu64, path,
                    name, value, least);
}

double config_default_cpus_per_user(long n_cpus)
{
    return MAX(16, (double)n_cpus / 4);
}

int config_parse(const char *path, char *text, size_t size, Config *ret, Error *error)
{
    Parser parser = { .path = path, .config = defaults };
    ConfigReader reader;
    ConfigEntry entry;

    int r = config_reader_init(&reader, text, size, error);
    if (r < 0)
        return error_set(error, r, "%s: %s", path, error->message);

    parser.config.cpus_per_user = config_default_cpus_per_user(sysconf(_SC_NPROCESSORS_ONLN));
    parse_service_user(PACKAGE_NAME, &parser.config.service_user);
    while (r >= 0 && (r = config_reader_next(&reader, &entry, error)) > 0)
        r = take_setting(&parser, &entry, error);
    if (r < 0)
        return error_set(error, r, "%s:%u: %s", path, reader.line, error->message);

    *ret = parser.config;
    warn_if_below(path, "connections_per_user", ret->connections_per_user, 2);
    warn_if_below(path, "ring_memory_per_user", ret->ring_memory_per_user, 512 * KIB);
    warn_if_below(path, "recording_size", ret->recording_size, 16 * KIB);
    return 0;
}

int config_load(const char *path, bool required, Config *ret, Error *error)
{
    _cleanup_(fclosep) FILE *file = fopen(path, "re");
    int r = file ? 0 : negative_errno();
    struct stat status;

    /* A link that leads nowhere is not an absent file. */
    if (r < 0 && (required || r != -ENOENT || lstat(path, &status) == 0))
        return error_set(error, r, "cannot open %s: %m", path);

    _cleanup_free_ char *text = must_calloc(FILE_BYTES_MAX + 2, 1);
    size_t size = file ? fread(text, 1, FILE_BYTES_MAX + 1, file) : 0;
    if (file && ferror(file))
        return error_set_errno(error, "cannot read %s: %m", path);
    if (size > FILE_BYTES_MAX)
        return error_set(error, -EFBIG, "%s is larger than the limit of 1 MiB", path);

    return config_parse(path, text, size, ret, error);
}
