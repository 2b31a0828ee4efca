/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/parse.h"

#include <ctype.h>

const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static int parse_unsigned_prefix(const char **text, uint64_t max, uint64_t *ret)
{
    const char *start = skip_spaces(*text);
    char *end;

    if (!isdigit((unsigned char)*start))
        return -EINVAL;

    errno = 0;
    uint64_t value = strtoull(start, &end, 10);
    if (errno || value > max)
        return -ERANGE;

    *text = skip_spaces(end);
    *ret = value;
    return 0;
}

int parse_unsigned(const char *text, uint64_t max, uint64_t *ret)
{
    uint64_t value;

    int r = parse_unsigned_prefix(&text, max, &value);
    if (r < 0)
        return r;
    if (*text)
        return -EINVAL;

    *ret = value;
    return 0;
}

int parse_decimal_prefix(const char **text, double *ret)
{
    const char *start = skip_spaces(*text);
    size_t length = strspn(start, "0123456789.");
    char *end;

    /* strtod alone would also take signs, exponents, hexadecimal and "nan". */
    double value = strtod(start, &end);
    if (length == 0 || end != start + length)
        return -EINVAL;

    *text = skip_spaces(end);
    *ret = value;
    return 0;
}

int parse_size(const char *text, uint64_t *ret)
{
    static const char units[] = "KMGT";
    double value;

    int r = parse_decimal_prefix(&text, &value);
    if (r < 0)
        return r;

    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        value *= (double)(KIB << (10 * (unit - units)));
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    text += toupper((unsigned char)*text) == 'B';
    if (*skip_spaces(text))
        return -EINVAL;
    if (value >= 0x1p62)
        return -ERANGE;

    *ret = (uint64_t)value;
    return 0;
}

static int mark_cpus(const char *text, bool *is_listed)
{
    for (;; text++) {
        uint64_t first, last;

        int r = parse_unsigned_prefix(&text, CPU_NUMBER_MAX, &first);
        if (r < 0)
            return r;

        last = first;
        if (*text == '-') {
            text++;
            r = parse_unsigned_prefix(&text, CPU_NUMBER_MAX, &last);
            if (r < 0)
                return r;
        }
        if (last < first)
            return -EINVAL;

        memset(is_listed + first, true, last - first + 1);
        if (*text != ',')
            return *text ? -EINVAL : 0;
    }
}

int parse_cpu_list(const char *text, IdVector *cpus)
{
    bool is_listed[CPU_NUMBER_MAX + 1] = {};

    int r = mark_cpus(text, is_listed);
    for (uint32_t cpu = 0; r == 0 && cpu <= CPU_NUMBER_MAX; cpu++)
        if (is_listed[cpu])
            VECTOR_PUSH(cpus, cpu);
    return r;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

bool cpu_list_has(const IdVector *cpus, uint32_t cpu)
{
    return cpus->n > 0 && bsearch(&cpu, cpus->items, cpus->n, sizeof cpu, compare_ids);
}
