/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The PMUs of the processor's cores, as sysfs describes them. */
#pragma once

#include "daemon/shared/plan.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

typedef struct CorePmu {
    char name[64];
    uint32_t type;
} CorePmu;

/* One for each kind of core, in order of type. There are none in many virtual machines. */
typedef struct CorePmus {
    const char *directory;
    CorePmu kinds[CORE_KINDS_MAX];
    uint32_t n;
} CorePmus;

void pmus_read(const char *directory, CorePmus *ret);

/* Tells the plan which CPU is of which kind. A CPU that is offline may be of the first. */
void pmus_place_cpus(const CorePmus *pmus, Plan *plan);

/* Whether there is a PMU of this name, of a core or not. */
bool pmus_have(const CorePmus *pmus, const char *name);

/* Of a PMU's file or directory. The caller frees it. */
char *pmu_path(const CorePmus *pmus, uint32_t kind, const char *name);

bool pmu_has_event(const CorePmus *pmus, uint32_t kind, const char *name);

/* TERMS is "event=0xc4,umask=0x20", and may name the PMU's own events. -ENOENT: it lacks a term. */
int pmu_encode(const CorePmus *pmus, uint32_t kind, const char *terms, EventCode *ret,
               Error *error);

/* For one of the kernel's generic events. */
EventCode pmu_encode_generic(const CorePmus *pmus, uint32_t kind, uint32_t type, uint64_t config);
