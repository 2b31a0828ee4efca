/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/plan.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/unwind/arch.h"
#include "daemon/shared/branch-rate.h"

#define MILLION 1000000
#define DETUNING_MIN 10000
#define DETUNING_MAX 40000
/* The most that a hardware event can be expected to count in a second. */
#define EVENTS_PER_SECOND 4000000000
/* A software event has no interrupt. But it costs a task that faults or switches all the time about
 * as much as a timer at this rate. */
#define SOFTWARE_EVENT_RATE 2500

Plan *plan_copy(const Plan *plan)
{
    return memcpy(NEW(Plan), plan, sizeof *plan);
}

void plan_detune(Plan *plan)
{
    plan->detuning = DETUNING_MIN + (uint32_t)(random() % (DETUNING_MAX - DETUNING_MIN));
}

uint32_t plan_surplus_threshold(const Plan *plan)
{
    return (uint32_t)(((uint64_t)plan->detuning << 32) / MILLION);
}

static uint64_t clock_period(const PlannedEvent *event)
{
    return event->period ?: NSEC_PER_SEC / event->frequency;
}

static uint64_t detune(uint64_t period, uint32_t detuning)
{
    return period - period / 1000 * detuning / (MILLION / 1000);
}

/* Some kernels report several periods for a tick that came late. */
uint64_t plan_sample_weight(const PlannedEvent *event, uint64_t period)
{
    if (!event_is_clock(event))
        return period;

    uint64_t whole = clock_period(event);
    uint64_t usual = detune(whole, (DETUNING_MIN + DETUNING_MAX) / 2);
    return MAX((period + usual / 2) / usual, 1) * whole;
}

uint64_t plan_interrupt_rate(const Plan *plan)
{
    uint64_t rate = 0;

    PLAN_FOREACH(event, plan)
        if (event_is_clock(event))
            rate += NSEC_PER_SEC / clock_period(event);
        else if (!event->is_software)
            rate += event->frequency ?: EVENTS_PER_SECOND / event->period;
        else if (event_needs_timer(event))
            rate += SOFTWARE_EVENT_RATE;
    return rate;
}

int plan_find_kind(const Plan *plan, EventKind kind)
{
    PLAN_FOREACH(event, plan)
        if (event->kind == kind)
            return (int)(event - plan->events);
    return -1;
}

bool plan_first_event_can_trigger(const Plan *plan)
{
    return event_is_clock(plan->events) && !plan->events->modifiers.exclude_user;
}

uint64_t plan_group_of(const Plan *plan, size_t index)
{
    uint32_t leader = plan->events[index].leader;
    uint64_t members = 0;

    for (size_t i = 0; i < plan->n_events; i++)
        if (plan->events[i].status == EVENT_USABLE &&
            (i == index || (leader && plan->events[i].leader == leader)))
            members |= EVENT_BIT(i);
    return members;
}

bool plan_needs_counters(const Plan *plan, uint64_t members)
{
    for (size_t i = 0; i < plan->n_events; i++)
        if ((members & EVENT_BIT(i)) && !plan->events[i].is_software)
            return true;
    return false;
}

bool plan_is_pinned(const Plan *plan, uint64_t members)
{
    for (size_t i = 0; i < plan->n_events; i++)
        if ((members & EVENT_BIT(i)) && plan->events[i].modifiers.is_pinned)
            return true;
    return false;
}

static struct perf_event_attr base_attr(const Plan *plan)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (plan->has_lost_counts ? PERF_FORMAT_LOST : 0),
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static void ask_for_samples(const Plan *plan, const PlannedEvent *event,
                            struct perf_event_attr *attr)
{
    if (event_is_clock(event)) {
        attr->sample_period = detune(clock_period(event), plan->detuning);
    } else {
        attr->freq = event->frequency > 0;
        attr->sample_period = event->frequency ?: event->period;
    }
    attr->context_switch = event->kind == EVENT_KIND_OFF_CPU;
    attr->precise_ip = event->is_software ? 0 : MIN(event->modifiers.precision, 3);

    /* Asked for with a fixed period, PERIOD makes a software event other than a clock sample every
     * occurrence. */
    attr->sample_type |= PERF_SAMPLE_IP |
                         (attr->freq || event_is_clock(event) ? PERF_SAMPLE_PERIOD : 0) |
                         (plan->has_cgroup_ids ? PERF_SAMPLE_CGROUP : 0);
    if (plan->call_graph != CALL_GRAPH_NONE)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (plan->call_graph == CALL_GRAPH_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = ARCHITECTURE_NATIVE->perf_mask;
        attr->sample_stack_user = MIN(plan->stack_bytes, LIMIT_PERF_STACK_BYTES);
        attr->exclude_callchain_user = true;
    }
    if (plan->branches == BRANCHES_HARDWARE && event == plan->events) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY |
                                   (attr->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER) |
                                   (attr->exclude_kernel ? 0 : PERF_SAMPLE_BRANCH_KERNEL);
    }
}

struct perf_event_attr plan_event_attr(const Plan *plan, size_t index, uint32_t kind)
{
    const PlannedEvent *event = &plan->events[index];
    const EventCode *code = &event->codes[kind];
    struct perf_event_attr attr = base_attr(plan);

    attr.type = code->type;
    attr.config = code->config[0];
    attr.config1 = code->config[1];
    attr.config2 = code->config[2];
    attr.exclude_user = event->modifiers.exclude_user;
    attr.exclude_kernel = event->modifiers.exclude_kernel;
    attr.exclude_guest = event->modifiers.exclude_guest;
    attr.exclude_host = event->modifiers.exclude_host;
    attr.pinned = event->modifiers.is_pinned;
    if (!plan->counts)
        ask_for_samples(plan, event, &attr);
    return attr;
}

uint64_t plan_period_nsec(const Plan *plan)
{
    const PlannedEvent *event = plan->events;

    return event_is_clock(event) && event->period
               ? event->period
               : NSEC_PER_SEC / (event->frequency ?: DEFAULT_FREQUENCY);
}

uint64_t plan_trigger_period(const Plan *plan)
{
    return MAX(plan_period_nsec(plan), NSEC_PER_SEC / LIMIT_EMULATED_FREQUENCY);
}

struct perf_event_attr plan_role_attr(const Plan *plan, EventRole role)
{
    struct perf_event_attr attr = base_attr(plan);

    if (role == ROLE_SIDEBAND || role == ROLE_MAPPINGS) {
        /* attr.build_id would spoil the records of other profilers, as PerfLayout explains. */
        attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = true;
        attr.cgroup = plan->has_cgroup_names;
    } else if (role == ROLE_DOORBELL) {
        /* Nobody reads a doorbell's records, so the kernel is spared their ids and times. */
        attr.mmap = true;
        attr.sample_id_all = false;
    } else if (role == ROLE_TRIGGER) {
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.exclude_kernel = true;
        attr.sample_period = plan_trigger_period(plan);
        attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = ARCHITECTURE_NATIVE->perf_mask | ARCHITECTURE_NATIVE->perf_flags;
        attr.sample_stack_user = TRIGGER_STACK_BYTES;
    }
    return attr;
}
