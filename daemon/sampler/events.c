#include "daemon/sampler/events.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <xxhash.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/bounds.h"
#include "common/unwind/arch.h"
#include "daemon/sampler/triggers.h"
#include "daemon/shared/machine.h"

#define OFFLINE_RING_BYTES (64 * KIB)
/* Room for a record with the longest path. */
#define DOORBELL_RING_BYTES (8 * KIB)

static struct perf_event_attr make_attr(const EventSpec *event, uint64_t frequency, uint64_t period)
{
    struct perf_event_attr attr = machine_event_attr(event, frequency, period);

    attr.sample_type =
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.sample_id_all = attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static struct perf_event_attr base_attr(void)
{
    return make_attr(&(EventSpec){ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY }, 0,
                     0);
}

static bool kernel_accepts(const struct perf_event_attr *attr)
{
    _cleanup_close_ int fd = perf_open(attr, 0, -1, 0);

    return fd >= 0;
}

static struct perf_event_attr make_sideband_attr(void)
{
    struct perf_event_attr attr = base_attr();

    attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = true;

    attr.build_id = true; /* since 5.12 */
    attr.build_id = kernel_accepts(&attr);

    attr.read_format |= PERF_FORMAT_LOST; /* since 6.0 */
    if (!kernel_accepts(&attr))
        attr.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    return attr;
}

static struct perf_event_attr make_sample_attr(const SamplerJob *job)
{
    struct perf_event_attr attr = make_attr(&job->event, job->frequency, job->period);

    /* Asked for with a fixed period, PERIOD makes a software event sample every occurrence. */
    attr.sample_type |= PERF_SAMPLE_IP | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    if (job->call_graph != CALL_GRAPH_NONE)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (job->call_graph == CALL_GRAPH_DWARF) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = ARCHITECTURE_NATIVE->perf_mask;
        attr.sample_stack_user = job->stack_bytes;
        attr.exclude_callchain_user = true;
    }
    if (job->branches == BRANCHES_HARDWARE)
        machine_ask_for_branches(&attr);
    return attr;
}

static struct perf_event_attr make_trigger_attr(const SamplerJob *job)
{
    static const EventSpec clock = { .type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_CPU_CLOCK,
                                     .exclude_kernel = true };
    struct perf_event_attr attr = make_attr(&clock, 0, triggers_period(job));

    attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = ARCHITECTURE_NATIVE->perf_mask | ARCHITECTURE_NATIVE->perf_flags;
    attr.sample_stack_user = TRIGGER_STACK_BYTES;
    return attr;
}

static ChannelVector *channels_of(Events *events, EventRole role)
{
    return role == EVENT_DOORBELL  ? &events->doorbells
           : role == EVENT_TRIGGER ? &events->triggers
                                   : &events->channels;
}

static int add_channel(Events *events, uint32_t cpu, EventRole role, uint64_t size, Error *error)
{
    struct perf_event_attr attr = base_attr();
    Channel channel = { .cpu = cpu, .is_sideband = role == EVENT_SIDEBAND };

    attr.watermark = true;
    attr.wakeup_watermark =
        role == EVENT_DOORBELL || role == EVENT_TRIGGER ? 1 : (uint32_t)(size / 8);
    channel.fd = perf_open(&attr, 0, (int)cpu, 0);

    int r = channel.fd < 0 ? channel.fd : ring_map(&channel.ring, channel.fd, size);
    if (r < 0)
        return error_set(error, r == -EPERM ? -ENOMEM : r,
                         "cannot map a ring of %" PRIu64 " KiB for CPU %u: %s", size / KIB, cpu,
                         r == -EPERM ? "profd lacks CAP_IPC_LOCK" : strerror(-r));

    VECTOR_PUSH(channels_of(events, role), channel);
    return 0;
}

static uint64_t hash_online_cpus(const Events *events)
{
    char text[4096];
    ssize_t n = pread(events->online_fd, text, sizeof text, 0);

    return n > 0 ? XXH3_64bits(text, n) : 0;
}

bool events_cpus_changed(const Events *events)
{
    return events->online_hash == 0 || hash_online_cpus(events) != events->online_hash;
}

int events_init(Events *events, SamplerJob *job, Error *error)
{
    _cleanup_vector_ IdVector online = {}, possible = {};

    events->online_fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
    events->online_hash = hash_online_cpus(events);

    int r = machine_cpus("online", &online) ?: machine_cpus("possible", &possible);
    if (r < 0)
        return error_set(error, r, "cannot list the CPUs in /sys/devices/system/cpu: %m");

    r = job->event_is_default ? machine_default_event(&online, &job->event, error)
                              : machine_probe_event(&job->event, &online, error);
    if (r < 0)
        return r;

    if (job->event.is_clock && job->period && job->period < NSEC_PER_SEC / LIMIT_FREQUENCY)
        return error_set(error, -E2BIG,
                         "the period of %s is in nanoseconds, and must be at least %" PRIu64,
                         job->event.name, NSEC_PER_SEC / LIMIT_FREQUENCY);

    /* The kernel lowers this by itself when its interrupts take too long. */
    long highest = machine_sysctl("kernel/perf_event_max_sample_rate");
    if (highest > 0)
        job->frequency = MIN(job->frequency, (uint64_t)highest);

    events->launch = job->launch;
    events->sideband_attr = make_sideband_attr();
    events->sample_attr = make_sample_attr(job);
    events->sample_attr.read_format = events->sideband_attr.read_format;
    events->trigger_attr = make_trigger_attr(job);
    events->trigger_attr.read_format = events->sideband_attr.read_format;
    events->sideband_layout = perf_layout_of(&events->sideband_attr);
    events->sample_layout = perf_layout_of(&events->sample_attr);

    /* A CPU that is offline gets sideband too: a setuid exec there must not go unseen. */
    size_t next_online = 0;
    VECTOR_FOREACH(cpu, &possible) {
        bool is_online = next_online < online.n && online.items[next_online] == *cpu;

        next_online += is_online;
        r = add_channel(events, *cpu, EVENT_SIDEBAND,
                        is_online ? SIDEBAND_RING_BYTES : OFFLINE_RING_BYTES, error);
        if (r == 0 && is_online)
            r = add_channel(events, *cpu, EVENT_SAMPLES, job->ring_bytes, error)
                    ?: add_channel(events, *cpu, EVENT_DOORBELL,
                                   MAX(DOORBELL_RING_BYTES, (uint64_t)getpagesize()), error);
        if (r == 0 && is_online && job->branches == BRANCHES_EMULATED)
            r = add_channel(events, *cpu, EVENT_TRIGGER, TRIGGER_RING_BYTES, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int open_event(Events *events, const struct perf_event_attr *attr, EventRole role,
                      int target, unsigned long flags, Channel *channel)
{
    int fd = perf_open(attr, target, (int)channel->cpu, flags);
    if (fd < 0)
        return fd;

    VECTOR_PUSH(&events->open, { fd, role, attr->enable_on_exec });
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) < 0 ||
        (role == EVENT_WITNESS && ioctl(fd, PERF_EVENT_IOC_ID, &channel->witness_id) < 0))
        return negative_errno();
    return 0;
}

/* Opens an event on each channel that takes ROLE. TARGET is a tid, or a cgroup's descriptor. */
static int open_role(Events *events, EventRole role, int target, bool is_cgroup)
{
    bool is_sideband = role == EVENT_SIDEBAND || role == EVENT_WITNESS;
    const ChannelVector *channels = channels_of(events, role);
    struct perf_event_attr attr = role == EVENT_SAMPLES   ? events->sample_attr
                                  : role == EVENT_TRIGGER ? events->trigger_attr
                                  : is_sideband           ? events->sideband_attr
                                                          : base_attr();

    attr.mmap |= role == EVENT_DOORBELL;
    attr.inherit = !is_cgroup;
    attr.enable_on_exec = !is_cgroup && events->launch;

    VECTOR_FOREACH(channel, channels) {
        if (channel->is_sideband != is_sideband)
            continue;

        /* A cgroup takes no event on a CPU that is offline. */
        int r =
            open_event(events, &attr, role, target, is_cgroup ? PERF_FLAG_PID_CGROUP : 0, channel);
        if (r < 0 && !(is_cgroup && r == -ENODEV))
            return r;
    }
    return 0;
}

int events_open_cgroup(Events *events, int cgroup_fd)
{
    size_t mark = events->open.n;

    int r = open_role(events, EVENT_WITNESS, cgroup_fd, true)
                ?: open_role(events, EVENT_SAMPLES, cgroup_fd, true)
                ?: open_role(events, EVENT_DOORBELL, cgroup_fd, true);
    if (r < 0)
        events_close_since(events, mark);
    events->has_cgroup = r == 0;
    return r;
}

/* The kernel swaps the events of a parent and its child if they are alike. Ours would then end with
 * that child, and take no new period. One that is not inherited makes the two differ. */
static int open_anchor(Events *events, pid_t tid)
{
    struct perf_event_attr attr = base_attr();

    int fd = perf_open(&attr, tid, -1, 0);
    if (fd >= 0)
        VECTOR_PUSH(&events->open, { fd, EVENT_ANCHOR, false });
    return MIN(fd, 0);
}

int events_open_task(Events *events, pid_t tid)
{
    size_t mark = events->open.n;

    int r = open_role(events, EVENT_SIDEBAND, tid, false)
                ?: open_role(events, EVENT_TRIGGER, tid, false);
    if (r == 0 && events->triggers.n > 0)
        r = open_anchor(events, tid);
    if (r == 0 && !events->has_cgroup)
        r = open_role(events, EVENT_SAMPLES, tid, false)
                ?: open_role(events, EVENT_DOORBELL, tid, false);
    if (r < 0)
        events_close_since(events, mark);
    else if (events->open.n > mark)
        VECTOR_PUSH(&events->families, { .fd = events->open.items[mark].fd });
    return r;
}

void events_close_since(Events *events, size_t mark)
{
    while (events->open.n > mark) {
        const OpenEvent *event = &events->open.items[--events->open.n];

        if (events->families.n > 0 &&
            events->families.items[events->families.n - 1].fd == event->fd)
            events->families.n--;
        close(event->fd);
    }
    if (mark == 0)
        events->has_cgroup = false;
}

int events_enable(Events *events)
{
    VECTOR_FOREACH(event, &events->open)
        if (!event->waits_for_exec && ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return negative_errno();
    return 0;
}

/* Sideband stays on to the end: no sample may outlast the records that judge it. */
void events_disable(Events *events)
{
    VECTOR_FOREACH(event, &events->open)
        if (event->role == EVENT_SAMPLES || event->role == EVENT_TRIGGER)
            ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool events_doorbell_rang(Events *events)
{
    VECTOR_FOREACH(doorbell, &events->doorbells) {
        ring_snapshot(&doorbell->ring);
        if (doorbell->ring.head != doorbell->ring.tail)
            return true;
    }
    return false;
}

void events_mute_doorbells(Events *events, bool muted)
{
    VECTOR_FOREACH(doorbell, &events->doorbells) {
        ring_discard(&doorbell->ring);
        ioctl(doorbell->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)muted);
    }
}

EventCounts events_count(const Events *events)
{
    EventCounts counts = {};

    VECTOR_FOREACH(event, &events->open) {
        struct {
            uint64_t value, running, lost;
        } reading = {};

        if (event->role == EVENT_WITNESS || event->role == EVENT_DOORBELL ||
            read(event->fd, &reading, sizeof reading) < 0)
            continue;

        if (event->role == EVENT_SAMPLES) {
            counts.value += reading.value;
            counts.sampled_nsec += reading.running;
            counts.lost_samples += reading.lost;
        } else if (event->role == EVENT_TRIGGER) {
            counts.lost_triggers += reading.lost;
        } else if (event->role == EVENT_SIDEBAND) {
            counts.task_nsec += reading.running;
            counts.lost_sideband += reading.lost;
        }
    }
    return counts;
}

bool events_hung_up(Events *events)
{
    return poll(events->families.items, events->families.n, 0) == (int)events->families.n;
}
