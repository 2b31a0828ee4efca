#include "daemon/server/branches.h"

#include "common/base/io.h"
#include "daemon/shared/machine.h"

/* For hardware that takes no frequency, as AMD's first did. About a millisecond of taken branches.
 */
#define FIXED_PERIOD 400009

/* The raw code of the event for retired taken branches, or zero. */
static uint64_t taken_branch_code(void)
{
    /* Intel's, by the kernel's names for the cores. */
    static const struct {
        const char *cores;
        uint64_t code;
    } known[] = {
        { "\nsandybridge\nivybridge\nhaswell\nbroadwell\nskylake\nicelake\nsapphire_"
          "rapids\ngranite_rapids\n",
          0x20c4 },
        { "\nsilvermont\ngoldmont\ngoldmont_plus\nknights-landing\n", 0xfec4 },
        { "\ngracemont\ncrestmont\n", 0xc0c4 },
    };
    _cleanup_free_ char *name = NULL;

#ifdef __x86_64__
    if (__builtin_cpu_is("amd"))
        return 0xc4;
#endif
    if (read_file_at(AT_FDCWD, "/sys/bus/event_source/devices/cpu/caps/pmu_name", &name) < 0)
        return 0;

    _cleanup_free_ char *line = must_asprintf("\n%s", name);
    ARRAY_FOREACH(family, known)
        if (strstr(family->cores, line))
            return family->code;
    return 0;
}

static bool try_hardware(SamplerJob *job, const EventSpec *event, const IdVector *cpus)
{
    struct perf_event_attr attr = machine_event_attr(event, job->frequency, job->period);

    machine_ask_for_branches(&attr);
    if (machine_probe(&attr, cpus) < 0) {
        attr.freq = false;
        attr.sample_period = FIXED_PERIOD;
        if (!job->rate_is_default || machine_probe(&attr, cpus) < 0)
            return false;
        job->frequency = 0;
        job->period = FIXED_PERIOD;
    }
    job->event = *event;
    job->event_is_default = false;
    job->branches = BRANCHES_HARDWARE;
    return true;
}

/* On Arm, and on cores that we do not know, all branches or else cycles are the next best. */
static bool choose_hardware(SamplerJob *job)
{
    const EventSpec candidates[] = {
        { "taken-branches:u", PERF_TYPE_RAW, taken_branch_code(), .exclude_kernel = true },
        { "branches:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
          .exclude_kernel = true },
        { "cycles:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, .exclude_kernel = true },
    };
    _cleanup_vector_ IdVector cpus = {};

    if (machine_cpus("online", &cpus) < 0)
        return false;
    if (!job->event_is_default)
        return try_hardware(job, &job->event, &cpus);

    ARRAY_FOREACH(event, candidates)
        if ((event->type != PERF_TYPE_RAW || event->config) && try_hardware(job, event, &cpus))
            return true;
    return false;
}

int branches_choose(const Server *server, const char *wanted, SamplerJob *job, Error *error)
{
    if (!wanted)
        return 0;

    bool takes_either = streq(wanted, "auto");
    bool takes_hardware = takes_either || streq(wanted, "hardware");
    bool takes_emulation = takes_either || streq(wanted, "emulated");

    if (!takes_hardware && !takes_emulation)
        return error_set(error, -EINVAL,
                         "unknown kind of branch stacks '%.40s'; use auto, hardware or emulated",
                         wanted);
    if (takes_hardware && choose_hardware(job))
        return 0;
    if (takes_emulation && server->tracer_program >= 0) {
        job->branches = BRANCHES_EMULATED;
        return 0;
    }

    if (!takes_emulation)
        return error_set(error, -EOPNOTSUPP,
                         "this machine has no hardware that records branches%s%s (virtual machines "
                         "often hide it)%s",
                         job->event_is_default ? "" : " with ",
                         job->event_is_default ? "" : job->event.name,
                         server->tracer_program >= 0 ? "; use --branches=emulated" : "");
    return error_set(error, -EOPNOTSUPP,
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
