/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/times.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/parse.h"

/* A bare number this large is more likely 20261225, or seconds since 1970, than seconds ago. */
#define BARE_SECONDS_MAX 10000000

static const struct {
    const char *names[6];
    double seconds;
} units[] = {
    { { "us", "usec" }, 1e-6 },
    { { "ms", "msec", "millisecond", "milliseconds" }, 1e-3 },
    { { "s", "sec", "secs", "second", "seconds" }, 1 },
    { { "m", "min", "mins", "minute", "minutes" }, 60 },
    { { "h", "hr", "hrs", "hour", "hours" }, 3600 },
    { { "d", "day", "days" }, 86400 },
    { { "w", "week", "weeks" }, 7 * 86400 },
};

static const char *const date_formats[] = {
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y",
};

static const char *const time_formats[] = {
    "%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M",
};

/* Advances *TEXT past WORD and the spaces after it, if that is the next word. */
static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);

    if (strncasecmp(*text, word, length) != 0 || isalpha((unsigned char)(*text)[length]))
        return false;
    *text = skip_spaces(*text + length);
    return true;
}

static double take_unit(const char **text)
{
    ARRAY_FOREACH(unit, units)
        for (const char *const *name = unit->names; *name; name++)
            if (take_word(text, *name))
                return unit->seconds;
    return 0;
}

static bool take_duration(const char **text, double *ret)
{
    double sum = 0, value;
    int terms = 0;

    for (; parse_decimal_prefix(text, &value) == 0; terms++) {
        double unit = take_unit(text);

        /* "1h 30" could be minutes or seconds. */
        if (unit == 0 && (terms > 0 || **text))
            return false;
        sum += value * (unit > 0 ? unit : 1);
    }
    *ret = sum * (double)USEC_PER_SEC;
    return terms > 0;
}

int parse_duration(const char *text, uint64_t *ret, Error *error)
{
    const char *at = text;
    double usec;

    if (!take_duration(&at, &usec) || *at)
        return error_set(error, -EINVAL,
                         "'%s' is not a length of time, such as 90s, 1.5h or 2 days", text);
    if (usec < 1 || usec > LIMIT_DURATION_USEC)
        return error_set(error, -ERANGE, "'%s' is too %s", text, usec < 1 ? "short" : "long");

    *ret = (uint64_t)(usec + 0.5);
    return 0;
}

static bool take_format(const char **text, const char *format, struct tm *parts)
{
    struct tm parsed = *parts;
    const char *end = strptime(*text, format, &parsed);

    /* %Y would take any "12" for a year. */
    if (!end || parsed.tm_year < 70 || isdigit((unsigned char)*end))
        return false;
    *parts = parsed;
    *text = skip_spaces(end);
    return true;
}

/* Returns 1 if there was a date, 0 if not, and -ENOTUNIQ if it reads in two ways. */
static int take_date(const char **text, struct tm *parts)
{
    bool is_yesterday = take_word(text, "yesterday");

    if (is_yesterday || take_word(text, "today")) {
        parts->tm_mday -= is_yesterday;
        timegm(parts);
        return 1;
    }
    ARRAY_FOREACH(format, date_formats)
        if (take_format(text, *format, parts))
            return 1;

    struct tm day_first = *parts;
    const char *other = *text;
    bool fits_day_first = take_format(&other, "%d/%m/%Y", &day_first);
    if (take_format(text, "%m/%d/%Y", parts))
        return fits_day_first && day_first.tm_mon != parts->tm_mon ? -ENOTUNIQ : 1;

    *text = other;
    *parts = day_first;
    return fits_day_first;
}

static bool take_time(const char **text, struct tm *parts, double *fraction)
{
    const char *at = *text + (toupper((unsigned char)**text) == 'T' || **text == ',');

    ARRAY_FOREACH(format, time_formats)
        if (take_format(&at, *format, parts)) {
            if (*at == '.' && strchr(*format, 'S'))
                parse_decimal_prefix(&at, fraction);
            *text = at;
            return true;
        }
    return false;
}

static bool same_reading(const struct tm *a, const struct tm *b)
{
    return a->tm_mday == b->tm_mday && a->tm_hour == b->tm_hour && a->tm_min == b->tm_min;
}

/* Returns how many timestamps this date and time can mean: none on 30 February, two when the clocks
 * go back. */
static int resolve(const struct tm *parts, bool has_zone, time_t *ret)
{
    int n = 0;

    for (int is_summer = 0; is_summer <= !has_zone; is_summer++) {
        struct tm normal = *parts;

        normal.tm_isdst = is_summer;
        time_t timestamp = has_zone ? timegm(&normal) - parts->tm_gmtoff : mktime(&normal);
        if (same_reading(&normal, parts) && (n == 0 || timestamp != *ret)) {
            *ret = timestamp;
            n++;
        }
    }
    return n;
}

static int parse_calendar(const char *text, uint64_t now, uint64_t *ret, Error *error)
{
    const char *at = skip_spaces(text);
    time_t timestamp = (time_t)(now / USEC_PER_SEC);
    double fraction = 0;
    struct tm parts;

    localtime_r(&timestamp, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;

    int has_date = take_date(&at, &parts);
    if (has_date < 0)
        return error_set(error, -EINVAL,
                         "'%s' is ambiguous: is the day or the month first? Write YYYY-MM-DD",
                         text);

    bool has_time = take_time(&at, &parts, &fraction);
    parts.tm_gmtoff = 0;
    bool has_zone = take_word(&at, "UTC") || take_word(&at, "GMT") || take_word(&at, "Z") ||
                    (has_time && take_format(&at, "%z", &parts));
    if (*at || (!has_date && !has_time))
        return error_set(error, -EINVAL,
                         "'%s' is not a time, such as '2 hours', '14:00' or '2026-12-25 14:00'",
                         text);

    int n = resolve(&parts, has_zone, &timestamp);
    if (n != 1)
        return error_set(error, -EINVAL, "'%s' %s", text,
                         n == 0
                             ? "is not in the calendar"
                             : "is ambiguous, as the clocks went back; add a zone, such as +01:00");

    *ret = (uint64_t)MAX(timestamp, 0) * USEC_PER_SEC + (uint64_t)(fraction * (double)USEC_PER_SEC);
    return 0;
}

int parse_timestamp(const char *text, uint64_t now, uint64_t *ret, Error *error)
{
    const char *start = skip_spaces(text), *at = start;
    uint64_t seconds;
    double usec;

    if (take_word(&at, "now") && !*at) {
        *ret = now;
        return 0;
    }
    if (*start == '@' && parse_unsigned(start + 1, UINT32_MAX, &seconds) == 0) {
        *ret = seconds * USEC_PER_SEC;
        return 0;
    }
    if (parse_unsigned(start, UINT64_MAX, &seconds) == 0 && seconds >= BARE_SECONDS_MAX)
        return error_set(error, -EINVAL,
                         "'%s' is ambiguous; write a date as YYYY-MM-DD, seconds since 1970 as "
                         "@SECONDS, or add a unit",
                         text);

    at = start + (*start == '-');
    if (take_duration(&at, &usec) && (!*at || (take_word(&at, "ago") && !*at))) {
        *ret = usec < (double)now ? now - (uint64_t)usec : 0;
        return 0;
    }
    return parse_calendar(text, now, ret, error);
}
