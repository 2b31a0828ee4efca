/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/events/generic.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/alloc.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

static const GenericEvent plain[] = {
    { "cpu-clock", NULL, "time, by the CPU's timer", SOFTWARE(CPU_CLOCK) },
    { "task-clock", NULL, "time that the tasks ran", SOFTWARE(TASK_CLOCK) },
    { "page-faults", "faults", "page faults of both kinds", SOFTWARE(PAGE_FAULTS) },
    { "minor-faults", NULL, "page faults served from memory", SOFTWARE(PAGE_FAULTS_MIN) },
    { "major-faults", NULL, "page faults that waited for I/O", SOFTWARE(PAGE_FAULTS_MAJ) },
    { "context-switches", "cs", "times that a task left a CPU", SOFTWARE(CONTEXT_SWITCHES) },
    { "cpu-migrations", "migrations", "moves to another CPU", SOFTWARE(CPU_MIGRATIONS) },
    { "cgroup-switches", NULL, "switches to a task of another cgroup", SOFTWARE(CGROUP_SWITCHES) },
    { "alignment-faults", NULL, "unaligned accesses that the kernel fixed",
      SOFTWARE(ALIGNMENT_FAULTS) },
    { "emulation-faults", NULL, "instructions that the kernel emulated",
      SOFTWARE(EMULATION_FAULTS) },
    { "cycles", "cpu-cycles", "cycles while not idle", HARDWARE(CPU_CYCLES) },
    { "instructions", NULL, "instructions that completed", HARDWARE(INSTRUCTIONS) },
    { "cache-references", NULL, "accesses, on most processors to the last cache",
      HARDWARE(CACHE_REFERENCES) },
    { "cache-misses", NULL, "misses among those", HARDWARE(CACHE_MISSES) },
    { "branches", "branch-instructions", "branches that completed", HARDWARE(BRANCH_INSTRUCTIONS) },
    { "branch-misses", NULL, "mispredicted branches", HARDWARE(BRANCH_MISSES) },
    { "bus-cycles", NULL, "cycles of the bus", HARDWARE(BUS_CYCLES) },
    { "ref-cycles", NULL, "cycles at a fixed frequency", HARDWARE(REF_CPU_CYCLES) },
    { "stalled-cycles-frontend", "idle-cycles-frontend", "cycles that waited for instructions",
      HARDWARE(STALLED_CYCLES_FRONTEND) },
    { "stalled-cycles-backend", "idle-cycles-backend", "cycles that waited for data or units",
      HARDWARE(STALLED_CYCLES_BACKEND) },
};

/* In the kernel's order. An access is an operation, and then whether it missed. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
                                      "iTLB",      "branch",    "node" };
static const char *const accesses[] = { "loads",        "load-misses", "stores",
                                        "store-misses", "prefetches",  "prefetch-misses" };

bool generic_event_at(size_t index, GenericEvent *ret)
{
    if (index < ELEMENTSOF(plain)) {
        *ret = plain[index];
        return true;
    }

    size_t cache = (index - ELEMENTSOF(plain)) / ELEMENTSOF(accesses);
    size_t access = (index - ELEMENTSOF(plain)) % ELEMENTSOF(accesses);
    if (cache >= ELEMENTSOF(caches))
        return false;

    *ret = (GenericEvent){ .type = PERF_TYPE_HW_CACHE,
                           .config = cache | access / 2 << 8 | access % 2 << 16 };
    snprintf(ret->name, sizeof ret->name, "%s-%s", caches[cache], accesses[access]);
    return true;
}

bool generic_event_find(const char *name, GenericEvent *ret)
{
    GenericEvent event;

    for (size_t i = 0; generic_event_at(i, &event); i++)
        if (strcasecmp(event.name, name) == 0 ||
            (event.alias && strcasecmp(event.alias, name) == 0)) {
            *ret = event;
            return true;
        }
    return false;
}

EventKind event_kind_of_code(uint32_t type, uint64_t config)
{
    bool is_clock = type == PERF_TYPE_SOFTWARE &&
                    (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);

    return is_clock ? EVENT_KIND_CPU_TIME : EVENT_KIND_OCCURRENCES;
}

char *event_name_of(uint32_t type, uint64_t config)
{
    GenericEvent event;

    for (size_t i = 0; generic_event_at(i, &event); i++)
        if (event.type == type && event.config == config)
            return must_strdup(event.name);
    return type == PERF_TYPE_RAW ? must_asprintf("r%" PRIx64, config)
                                 : must_asprintf("%u:%#" PRIx64, type, config);
}
