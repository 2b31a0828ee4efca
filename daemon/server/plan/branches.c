/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>

#include "daemon/server/plan/branches.h"

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/varlink/protocol.h"
#include "daemon/server/plan/model-events.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/shared/machine.h"

/* For hardware that takes no frequency, as AMD's first did. About a millisecond of taken branches.
 */
#define FIXED_PERIOD 400009

/* A raw event, whose code differs with the kind of core. */
#define TAKEN_BRANCHES "r0:u"

/* For Intel's cores that libpfm 4.13 has no such event for, by the kernel's names. */
static uint64_t code_of_newer_core(const CorePmus *pmus, uint32_t kind)
{
    static const struct {
        const char *pmu, *model;
        uint64_t code;
    } known[] = {
        { "cpu", "Tremont\n", 0x80c4 },
        { "cpu", "gracemont\n", 0xc0c4 },
        { "cpu", "crestmont\n", 0xc0c4 },
        { "cpu", "alderlake_hybrid\n", 0x20c4 },
        { "cpu", "sapphire_rapids\n", 0x20c4 },
        { "cpu", "granite_rapids\n", 0x20c4 },
        { "cpu_core", "alderlake_hybrid\n", 0x20c4 },
        { "cpu_atom", "alderlake_hybrid\n", 0xc0c4 },
        { "cpu_core", "meteorlake_hybrid\n", 0x20c4 },
        { "cpu_atom", "meteorlake_hybrid\n", 0xc0c4 },
    };
    _cleanup_free_ char *path = pmu_path(pmus, kind, "caps/pmu_name"), *model = NULL;

    if (read_file_at(AT_FDCWD, path, &model) == 0)
        ARRAY_FOREACH(core, known)
            if (streq(core->pmu, pmus->kinds[kind].name) && streq(core->model, model))
                return core->code;
    return 0;
}

uint64_t taken_branch_code(const CorePmus *pmus, uint32_t kind)
{
    static const char *const names[] = { "BR_INST_RETIRED.NEAR_TAKEN",
                                         "BR_INST_RETIRED.ALL_TAKEN_BRANCHES",
                                         "RETIRED_TAKEN_BRANCH_INSTRUCTIONS" };
    ModelEvent event;

    ARRAY_FOREACH(name, names)
        if (model_event_find(pmus->kinds[kind].type, *name, &event) == 0)
            return event.config[0];

#ifdef __x86_64__
    /* Each of AMD's cores has had the same code, also those that are newer than libpfm. */
    if (__builtin_cpu_is("amd") && streq(pmus->kinds[kind].name, "cpu"))
        return 0xc4;
#endif
    return code_of_newer_core(pmus, kind);
}

/* Gives a raw event its code for each kind of core. Returns whether all are known. */
static bool encode_taken_branches(const CorePmus *pmus, PlannedEvent *event)
{
    bool are_known = pmus->n > 0;

    for (uint32_t kind = 0; kind < pmus->n; kind++) {
        event->codes[kind].config[0] = taken_branch_code(pmus, kind);
        are_known &= event->codes[kind].config[0] != 0;
    }
    snprintf(event->name, sizeof event->name, "taken-branches:u");
    return are_known;
}

static bool try_hardware(Job *job)
{
    PlannedEvent *event = job->plan.events;

    if (machine_probe_event(&job->plan, 0) == 0)
        return true;
    if (!job->sampler.rate_is_default)
        return false;

    event->frequency = 0;
    event->period = FIXED_PERIOD;
    return machine_probe_event(&job->plan, 0) == 0;
}

static bool try_candidate(const CorePmus *pmus, const char *name, Job *job)
{
    PlannedEvent *event = job->plan.events, before = *event;
    Error ignored;

    if (resolve_events(pmus, name, &job->plan, &ignored) < 0)
        return false;

    event->frequency = before.frequency;
    event->period = before.period;
    if (streq(name, TAKEN_BRANCHES) && !encode_taken_branches(pmus, event))
        return false;
    job->sampler.has_fallback = false;
    return try_hardware(job);
}

/* On Arm, and on cores that we do not know, all branches or else cycles are the next best. */
static bool choose_hardware(const CorePmus *pmus, Job *job)
{
    static const char *const candidates[] = { TAKEN_BRANCHES, "branches:u", "cycles:u" };
    _cleanup_free_ Job *trial = NEW(Job);

    ARRAY_FOREACH(name, candidates) {
        memcpy(trial, job, sizeof *job);
        trial->plan.branches = BRANCHES_HARDWARE;
        if (job->sampler.has_fallback ? try_candidate(pmus, *name, trial) : try_hardware(trial)) {
            memcpy(job, trial, sizeof *job);
            return true;
        }
    }
    return false;
}

int branches_choose(const CorePmus *pmus, BranchChoice wanted, bool has_emulator, Job *job,
                    Error *error)
{
    bool takes_hardware = wanted != WANTS_EMULATED_BRANCHES;
    bool takes_emulation = wanted != WANTS_HARDWARE_BRANCHES;

    if (wanted == WANTS_NO_BRANCHES)
        return 0;
    if (takes_hardware && choose_hardware(pmus, job))
        return 0;
    if (takes_emulation && job->plan.is_system_wide)
        return error_set(error, PROTOCOL_UNSUPPORTED,
                         "%sbranch stacks are emulated only for a command or a process",
                         takes_hardware ? "this machine has no hardware that records branches, and "
                                        : "");
    if (takes_emulation && has_emulator) {
        job->plan.branches = BRANCHES_EMULATED;
        return 0;
    }

    if (!takes_emulation)
        return error_set(error, PROTOCOL_UNSUPPORTED,
                         "this machine has no hardware that records branches%s%s (virtual machines "
                         "often hide it)%s",
                         job->sampler.has_fallback ? "" : " with ",
                         job->sampler.has_fallback ? "" : job->plan.events->name,
                         has_emulator && !job->plan.is_system_wide ? "; use --branches=emulated"
                                                                   : "");
    return error_set(error, PROTOCOL_UNSUPPORTED,
                     "%sthis profd cannot emulate branch stacks: that takes x86-64, and a build "
                     "with Zydis; record without -b",
                     takes_hardware ? "this machine has no hardware that records branches, and "
                                    : "");
}

const char *branches_name(Branches branches)
{
    static const char *const names[] = {
        [BRANCHES_NONE] = "none", [BRANCHES_HARDWARE] = "hardware", [BRANCHES_EMULATED] = "emulated"
    };

    return names[branches];
}
