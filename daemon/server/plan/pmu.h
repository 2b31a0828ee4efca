/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The PMUs of the processor's cores, as sysfs describes them. */
#pragma once

#include "daemon/shared/plan.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

typedef struct CorePmu {
    char name[64];
    uint32_t type;
} CorePmu;

/* The core PMUs: one for each kind of core, in order of type. Many virtual machines have none. */
typedef struct CorePmus {
    const char *directory;
    CorePmu kinds[CORE_KINDS_MAX];
    uint32_t n;
} CorePmus;

void pmus_read(const char *directory, CorePmus *ret);

/* Stores in the plan which kind of core each CPU is. An offline CPU may be counted as the first
 * kind. */
void pmus_place_cpus(const CorePmus *pmus, Plan *plan);

/* Whether there is a PMU of this name, be it a core PMU or not. */
bool pmus_have(const CorePmus *pmus, const char *name);

/* Returns the path of the file or directory NAME in a PMU's directory. The caller frees it. */
char *pmu_path(const CorePmus *pmus, uint32_t kind, const char *name);

bool pmu_has_event(const CorePmus *pmus, uint32_t kind, const char *name);

/* Encodes TERMS, such as "event=0xc4,umask=0x20", which may also name the PMU's own events. Returns
 * -ENOENT if the PMU lacks one of the terms. */
int pmu_encode(const CorePmus *pmus, uint32_t kind, const char *terms, EventCode *ret,
               Error *error);

/* Encodes one of the kernel's generic events for this kind of core. */
EventCode pmu_encode_generic(const CorePmus *pmus, uint32_t kind, uint32_t type, uint64_t config);
