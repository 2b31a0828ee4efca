/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/pmu.h"

#include <strings.h>

#include "common/base/io.h"
#include "common/events/generic.h"

static const char *const config_names[] = { "config", "config1", "config2" };

static int compare_types(const void *left, const void *right)
{
    return COMPARE(((const CorePmu *)left)->type, ((const CorePmu *)right)->type);
}

/* Other PMUs have a "cpumask" instead. */
void pmus_read(const char *directory, CorePmus *ret)
{
    _cleanup_(closedirp) DIR *listing = open_directory_at(AT_FDCWD, directory);

    *ret = (CorePmus){ .directory = directory };
    for (const char *name;
         listing && ret->n < CORE_KINDS_MAX && (name = directory_next(listing));) {
        _cleanup_free_ char *cpus = must_asprintf("%s/%s/cpus", directory, name);
        _cleanup_free_ char *type = must_asprintf("%s/%s/type", directory, name);
        CorePmu *pmu = &ret->kinds[ret->n];

        if ((!streq(name, "cpu") && access(cpus, F_OK) < 0) || strlen(name) >= sizeof pmu->name)
            continue;
        memcpy(pmu->name, name, strlen(name) + 1);
        pmu->type = (uint32_t)read_integer_file(type, PERF_TYPE_RAW);
        ret->n++;
    }
    qsort(ret->kinds, ret->n, sizeof *ret->kinds, compare_types);
}

char *pmu_path(const CorePmus *pmus, uint32_t kind, const char *name)
{
    return must_asprintf("%s/%s/%s", pmus->directory, pmus->kinds[kind].name, name);
}

void pmus_place_cpus(const CorePmus *pmus, Plan *plan)
{
    for (uint32_t kind = 0; kind < pmus->n; kind++) {
        _cleanup_free_ char *path = pmu_path(pmus, kind, "cpus"), *text = NULL;
        _cleanup_vector_ IdVector cpus = {};

        if (read_file_at(AT_FDCWD, path, &text) == 0)
            parse_cpu_list(text, &cpus);
        VECTOR_FOREACH(cpu, &cpus)
            plan->kind_of_cpu[*cpu] = (uint8_t)kind;
    }
}

/* NAME is a client's. It is compared with the directory's entries, and never part of a path. */
static char *find_entry(const char *directory, const char *name)
{
    _cleanup_(closedirp) DIR *listing = open_directory_at(AT_FDCWD, directory);

    for (const char *entry; listing && (entry = directory_next(listing));)
        if (strcasecmp(entry, name) == 0)
            return must_asprintf("%s/%s", directory, entry);
    return NULL;
}

bool pmus_have(const CorePmus *pmus, const char *name)
{
    _cleanup_free_ char *path = find_entry(pmus->directory, name);

    return path;
}

static char *read_entry(const CorePmus *pmus, uint32_t kind, const char *part, const char *name)
{
    _cleanup_free_ char *directory = pmu_path(pmus, kind, part),
                        *path = find_entry(directory, name);
    char *text = NULL;

    if (path && read_file_at(AT_FDCWD, path, &text) == 0)
        text[strcspn(text, "\n")] = '\0';
    return text;
}

/* A name with a dot gives another's scale or unit. */
bool pmu_has_event(const CorePmus *pmus, uint32_t kind, const char *name)
{
    _cleanup_free_ char *terms = strchr(name, '.') ? NULL : read_entry(pmus, kind, "events", name);

    return terms;
}

/* FORMAT is "config:0-7,32-35": the value's bits go there, the lowest first. */
static int place_bits(char *format, const char *term, uint64_t value, EventCode *code, Error *error)
{
    const char *field = strsep(&format, ":");
    _cleanup_vector_ IdVector bits = {};
    size_t i = 0;

    while (i < ELEMENTSOF(config_names) && !streq(config_names[i], field))
        i++;
    if (i == ELEMENTSOF(config_names) || !format || parse_cpu_list(format, &bits) < 0 ||
        bits.items[bits.n - 1] >= 64)
        return error_set(error, -EINVAL, "the term '%s' needs a field that profd does not set",
                         term);

    VECTOR_FOREACH(bit, &bits) {
        code->config[i] = (code->config[i] & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    if (value)
        return error_set(error, -EINVAL, "the value of '%s' does not fit its %zu bit%s", term,
                         bits.n, bits.n == 1 ? "" : "s");
    return 0;
}

/* Alters TERM. */
static int apply_field(const CorePmus *pmus, uint32_t kind, char *term, EventCode *code,
                       Error *error)
{
    const char *name = strsep(&term, "=");
    uint64_t value = 1;

    int r = term ? event_parse_value(name, term, &value, error) : 0;
    if (r < 0)
        return r;

    for (size_t i = 0; i < ELEMENTSOF(config_names); i++)
        if (strcasecmp(name, config_names[i]) == 0) {
            code->config[i] = value;
            return 0;
        }

    _cleanup_free_ char *format = read_entry(pmus, kind, "format", name);
    if (!format)
        return error_set(error, -ENOENT, "the PMU %s has no term or event '%s'; see %s/%s",
                         pmus->kinds[kind].name, name, pmus->directory, pmus->kinds[kind].name);
    return place_bits(format, name, value, code, error);
}

static int apply_term(const CorePmus *pmus, uint32_t kind, char *term, EventCode *code,
                      Error *error)
{
    _cleanup_free_ char *alias = read_entry(pmus, kind, "events", term);
    GenericEvent generic;
    int r = 0;

    if (!alias && generic_event_find(term, &generic) && generic.type != PERF_TYPE_SOFTWARE) {
        *code = pmu_encode_generic(pmus, kind, generic.type, generic.config);
        return 0;
    }
    if (!alias && event_parse_raw(term, code->config))
        return 0;

    for (char *rest = alias ?: term; rest && r == 0;)
        r = apply_field(pmus, kind, strsep(&rest, ","), code, error);
    return r;
}

int pmu_encode(const CorePmus *pmus, uint32_t kind, const char *terms, EventCode *ret, Error *error)
{
    _cleanup_free_ char *copy = must_strdup(terms);
    EventCode code = { .exists = true, .type = pmus->kinds[kind].type };

    for (char *rest = copy; rest;) {
        int r = apply_term(pmus, kind, strsep(&rest, ","), &code, error);
        if (r < 0)
            return r;
    }
    *ret = code;
    return 0;
}

EventCode pmu_encode_generic(const CorePmus *pmus, uint32_t kind, uint32_t type, uint64_t config)
{
    if (pmus->n > 1 && type != PERF_TYPE_SOFTWARE)
        config |= (uint64_t)pmus->kinds[kind].type << PERF_PMU_TYPE_SHIFT;
    return (EventCode){ true, type, { config } };
}
