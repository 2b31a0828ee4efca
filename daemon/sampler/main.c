/* profd-sampler: opens one recording's events as root, gives up root, and drains them. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/sampler/counting.h"
#include "daemon/sampler/drain.h"
#include "daemon/sampler/triggers.h"
#include "daemon/shared/sandbox.h"

#define TICK_NSEC (100 * NSEC_PER_MSEC)
/* We poll this often while mappings keep coming, and go on for a while after the last. */
#define BUSY_TICK_NSEC NSEC_PER_MSEC
#define BUSY_NSEC (4 * NSEC_PER_MSEC)
#define PROGRESS_NSEC (400 * NSEC_PER_MSEC)
#define BACKGROUND_TICK_NSEC (250 * NSEC_PER_MSEC)
/* For a while after we have come too late to learn a process's user. */
#define ALERT_TICK_NSEC (20 * NSEC_PER_MSEC)
#define ALERT_NSEC (20 * NSEC_PER_SEC)
#define BACKGROUND_PROGRESS_NSEC NSEC_PER_SEC
#define NEVER UINT64_MAX

/* After a launched command exits, its client has this long to stop us with the exit status. */
#define EXIT_GRACE_NSEC (2 * NSEC_PER_SEC)

typedef enum Ending {
    ENDING_NOT_YET,
    ENDING_DONE,
    ENDING_INTERRUPTED,
} Ending;

typedef struct Sampler {
    Job *job;
    Events events;
    Attachment attachment;
    Doubts doubts;
    Hotplug hotplug;
    Usage usage;
    Drain drain;
    VECTOR(struct pollfd) watches;
    uint64_t begin, deadline, next_report, next_check;
    bool is_muted;
    void *symbols;
    size_t symbols_size;
} Sampler;

static void read_command_line(pid_t pid, SamplerReport *report)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/cmdline", pid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t n = fd < 0 ? 0 : read(fd, report->text, sizeof report->text - 1);

    /* A word that is cut short may no longer look like the credential that it is. */
    if (n == sizeof report->text - 1)
        while (n > 0 && report->text[n - 1] != '\0')
            n--;
    report->text_size = (size_t)MAX(n, 0);
}

static uint32_t count_usable_cpus(const Events *events, pid_t pid)
{
    cpu_set_t allowed[(CPU_NUMBER_MAX + 1) / CPU_SETSIZE];
    bool is_bound = pid > 0 && sched_getaffinity(pid, sizeof allowed, allowed) == 0;
    uint32_t n = 0;

    VECTOR_FOREACH(cpu, &events->online)
        n += !events->plan->skips_cpu[*cpu] &&
             (!is_bound || CPU_ISSET_S(*cpu, sizeof allowed, allowed));
    return n;
}

static int open_events(Sampler *sampler, Error *error)
{
    Events *events = &sampler->events;

    int r = settle_plan(sampler->job, &sampler->doubts, error)
                ?: events_init(events, sampler->job, error);
    if (r < 0)
        return r;

    hotplug_init(&sampler->hotplug, events);
    r = attach(sampler->job, events, &sampler->attachment, error);
    if (r < 0)
        return r;
    hotplug_begin(&sampler->hotplug);

    if (triggers_hand_over(events, FD_TRACER) < 0)
        return error_set(error, -EIO,
                         "the tracer ended before the recording began; profd's log says why");
    return 0;
}

/* profd opens events by this plan later on, so it must have it while we are still root. */
static int report_attachment(const Sampler *sampler, SamplerReport *report)
{
    report->type = SAMPLER_ATTACHED;
    report->start_nsec = sampler->begin;
    report->pid = sampler->attachment.pid;
    report->uses_cgroup = sampler->attachment.cgroup_fd >= 0;
    report->plan = sampler->job->plan;
    return message_send_patiently(FD_CONTROL, report, sizeof *report,
                                  sampler->attachment.cgroup_fd);
}

static int start(Sampler *sampler, SamplerReport *report, Error *error)
{
    const SamplerJob *job = &sampler->job->sampler;

    /* Best effort: on a busy machine, this is what lets us open a binary in time. */
    setpriority(PRIO_PROCESS, 0, -10);

    int r = open_events(sampler, error);
    if (r < 0)
        return r;

    report->cpu_count = count_usable_cpus(&sampler->events, sampler->attachment.pid);

    uint64_t now = monotonic_nsec();
    sampler->begin = MAX(now, job->begin_nsec);
    sampler->deadline =
        job->duration_usec ? sampler->begin + job->duration_usec * NSEC_PER_USEC : NEVER;
    report->started_usec = realtime_usec() + (sampler->begin - now) / NSEC_PER_USEC;

    usage_init(&sampler->usage, &sampler->events, sampler->attachment.cpu_stat_fd);
    if (sampler->begin == now)
        usage_update(&sampler->usage);
    r = events_enable(&sampler->events);
    if (r < 0)
        return error_set(error, r, "cannot enable the events: %m");

    r = report_attachment(sampler, report);
    if (r < 0)
        return error_set(error, r, "the sampler cannot reach profd: %m");

    r = sandbox_enter_sampler(sampler->job);
    if (r < 0)
        return error_set(error, -EIO, "the sampler cannot drop its privileges: %s", strerror(-r));

    r = drain_init(&sampler->drain, &sampler->events, &sampler->attachment, &sampler->hotplug);
    if (r < 0)
        return error_set(error, -EIO, "the sampler cannot map its memory: %s", strerror(-r));
    sampler->drain.begin = sampler->begin;
    sampler->drain.end = sampler->deadline;

    report->type = SAMPLER_STARTED;
    read_command_line(report->pid, report);
    return 0;
}

static void replace_symbols(Sampler *sampler, int fd)
{
    KernelSymbols symbols = {};
    struct stat status;

    if (sampler->symbols)
        munmap(TAKE_PTR(sampler->symbols), sampler->symbols_size);

    if (fd >= 0 && fstat(fd, &status) == 0) {
        void *mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (mapping != MAP_FAILED) {
            sampler->symbols = mapping;
            sampler->symbols_size = status.st_size;
            kallsyms_view(mapping, status.st_size, &symbols);
        }
    }
    cleaner_set_symbols(&sampler->drain.cleaner, &symbols);
}

static Ending take_commands(Sampler *sampler)
{
    for (;;) {
        _cleanup_close_ int fd = -1;
        SamplerCommand command;

        int r = message_receive(FD_CONTROL, &command, sizeof command, &fd);
        if (r == -EAGAIN)
            return ENDING_NOT_YET;
        if (r <= 0)
            return ENDING_INTERRUPTED;
        if (command.type == SAMPLER_STOP)
            return ENDING_DONE;

        if (command.type == SAMPLER_SYMBOLS) {
            replace_symbols(sampler, fd);
        } else if (command.type == SAMPLER_END_AT) {
            sampler->deadline = sampler->drain.end = MIN(sampler->deadline, command.time);
        } else {
            command.event.fd = TAKE_FD(fd);
            hotplug_take_answer(&sampler->hotplug, &command, monotonic_nsec());
        }
    }
}

/* Returns whether we must look again soon. */
static bool set_doorbells(Sampler *sampler, uint64_t now)
{
    Channels *channels = &sampler->events.channels;

    /* A doorbell can ring just before the sideband has the record. */
    bool is_busy = now < sampler->drain.last_mapping_time + BUSY_NSEC ||
                   (!sampler->is_muted && channels_doorbell_rang(channels));
    bool was_muted = TAKE_VALUE(sampler->is_muted, is_busy);

    if (is_busy != was_muted)
        channels_mute_doorbells(channels, is_busy);

    /* One more short sleep finds what came just before they could ring again. */
    return is_busy || was_muted;
}

enum {
    WATCH_CONTROL,
    WATCH_TARGET,
    WATCH_CALLER,
};

static void sleep_until_needed(Sampler *sampler)
{
    uint64_t now = monotonic_nsec(), tick = BACKGROUND_TICK_NSEC;

    if (!sampler->job->plan.is_background)
        tick = set_doorbells(sampler, now) ? BUSY_TICK_NSEC : TICK_NSEC;
    else if (now < sampler->drain.census.last_miss + ALERT_NSEC)
        tick = ALERT_TICK_NSEC;
    uint64_t nsec = MIN(tick, MAX(MIN(sampler->deadline, sampler->next_report), now) - now);

    sampler->watches.n = 0;
    VECTOR_PUSH(&sampler->watches, { .fd = FD_CONTROL, .events = POLLIN });
    VECTOR_PUSH(&sampler->watches, { .fd = sampler->attachment.pidfd, .events = POLLIN });
    VECTOR_PUSH(&sampler->watches, { .fd = sampler->attachment.caller_fd, .events = POLLIN });
    CHANNELS_FOREACH(channel, &sampler->events.channels) {
        if (channel->role != ROLE_TRIGGER)
            VECTOR_PUSH(&sampler->watches, { .fd = channel->fd, .events = POLLIN });
    }
    ppoll(sampler->watches.items, sampler->watches.n, &(struct timespec){ .tv_nsec = (long)nsec },
          NULL);
}

static int report_progress(Sampler *sampler, Ending ending)
{
    if (!sampler->job->plan.counts)
        return drain_report_progress(&sampler->drain, &sampler->usage, ending == ENDING_DONE);
    return counting_report(&sampler->events, &sampler->usage, sampler->begin,
                           ending == ENDING_NOT_YET ? NULL : &sampler->doubts,
                           ending == ENDING_DONE);
}

/* Reports keep step with the start, however long one takes. */
static void schedule_report(Sampler *sampler, uint64_t now)
{
    const Job *job = sampler->job;
    uint64_t wanted = job->sampler.interval_usec * NSEC_PER_USEC;
    uint64_t interval = wanted
                            ?: job->plan.is_background ? BACKGROUND_PROGRESS_NSEC
                                                       : PROGRESS_NSEC;

    sampler->next_report =
        now < sampler->begin ? sampler->begin : now + interval - (now - sampler->begin) % interval;
}

static bool target_has_ended(Sampler *sampler, uint64_t now)
{
    const Job *job = sampler->job;

    if (sampler->watches.items[WATCH_TARGET].revents) {
        closep(&sampler->attachment.pidfd);
        sampler->next_check = 0;
        if (job->sampler.launch)
            sampler->deadline = MIN(sampler->deadline, now + EXIT_GRACE_NSEC);
    }
    if (job->plan.is_wide)
        return sampler->usage.has_ended;
    if (job->sampler.launch || now < sampler->next_check)
        return false;

    sampler->next_check = now + TICK_NSEC;
    return events_hung_up(&sampler->events);
}

static Ending step(Sampler *sampler)
{
    sleep_until_needed(sampler);

    Ending ending =
        sampler->watches.items[WATCH_CONTROL].revents ? take_commands(sampler) : ENDING_NOT_YET;
    if (ending != ENDING_NOT_YET)
        return ending;
    if (drain_round(&sampler->drain) < 0)
        return ENDING_INTERRUPTED;

    uint64_t now = monotonic_nsec();
    if (sampler->watches.items[WATCH_CALLER].revents || target_has_ended(sampler, now) ||
        now >= sampler->deadline)
        return ENDING_DONE;
    if (sampler->events.goes_by_cpu)
        hotplug_repair(&sampler->hotplug, now);
    if (sampler->drain.order.limit < sampler->next_report)
        return ENDING_NOT_YET;

    schedule_report(sampler, now);
    return report_progress(sampler, ENDING_NOT_YET) < 0 ? ENDING_INTERRUPTED : ENDING_NOT_YET;
}

int main(void)
{
    static Sampler sampler;
    static SamplerReport report;
    Ending ending = ENDING_NOT_YET;
    Error error;

    sampler.job = helper_begin("profd-sampler");

    report.error = start(&sampler, &report, &error);
    if (report.error < 0) {
        report.type = SAMPLER_FAILED;
        snprintf(report.text, sizeof report.text, "%s", error.message);
        message_send_patiently(FD_CONTROL, &report, sizeof report, -1);
        _exit(EXIT_FAILURE);
    }
    if (message_send_patiently(FD_CONTROL, &report, sizeof report, -1) < 0)
        _exit(EXIT_FAILURE);

    if (sampler.job->sampler.interval_usec)
        schedule_report(&sampler, sampler.begin);
    while (ending == ENDING_NOT_YET)
        ending = step(&sampler);

    events_disable(&sampler.events);
    int r = drain_round(&sampler.drain) ?: report_progress(&sampler, ending);

    /* The recorder can finish while the kernel takes our events apart. */
    close(FD_STREAM);

    /* Exit handlers may need more than the sandbox allows. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
