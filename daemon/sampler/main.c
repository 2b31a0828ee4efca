/* profd-sampler: opens one recording's events as root, gives up root, and drains them. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/sampler/drain.h"
#include "daemon/sampler/triggers.h"
#include "daemon/shared/sandbox.h"

#define TICK_MSEC 100
/* We poll this often while mappings keep coming, and go on for a while after the last. */
#define BUSY_TICK_MSEC 1
#define BUSY_NSEC (4 * NSEC_PER_MSEC)
#define PROGRESS_NSEC (400 * NSEC_PER_MSEC)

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
    Drain drain;
    uint64_t deadline;
    bool is_muted;
    void *symbols;
    size_t symbols_size;
} Sampler;

static void read_command_line(pid_t pid, SamplerReport *report)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/cmdline", pid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t n = fd < 0 ? 0 : read(fd, report->text, sizeof report->text - 1);

    report->text_size = (size_t)MAX(n, 0);
}

static int start(Sampler *sampler, SamplerReport *report, Error *error)
{
    SamplerJob *job = &sampler->job->sampler;

    /* Best effort: on a busy machine, this is what lets us open a binary in time. */
    setpriority(PRIO_PROCESS, 0, -10);

    int r = events_init(&sampler->events, job, error)
                ?: attach(sampler->job, &sampler->events, &sampler->attachment, error);
    if (r < 0)
        return r;

    r = triggers_hand_over(&sampler->events, FD_TRACER);
    if (r < 0)
        return error_set(error, -EIO,
                         "the tracer ended before the recording began; profd's log says why");

    report->start_nsec = monotonic_nsec();
    report->started_usec = realtime_usec();
    r = events_enable(&sampler->events);
    if (r < 0)
        return error_set(error, r, "cannot enable the events: %m");

    r = sandbox_enter_sampler(sampler->job);
    if (r < 0)
        return error_set(error, -EIO, "the sampler cannot drop its privileges: %s", strerror(-r));

    drain_init(&sampler->drain, sampler->job, &sampler->events, &sampler->attachment);
    sampler->deadline =
        job->duration_usec ? report->start_nsec + job->duration_usec * NSEC_PER_USEC : UINT64_MAX;

    report->pid = sampler->attachment.pid;
    report->uses_cgroup = sampler->events.has_cgroup;
    report->event = job->event;
    report->frequency = job->frequency;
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
        uint8_t command;

        int r = message_receive(FD_CONTROL, &command, sizeof command, &fd);
        if (r == -EAGAIN)
            return ENDING_NOT_YET;
        if (r <= 0)
            return ENDING_INTERRUPTED;
        if (command == SAMPLER_STOP)
            return ENDING_DONE;
        replace_symbols(sampler, fd);
    }
}

/* Returns how long we may sleep. */
static int set_doorbells(Sampler *sampler, uint64_t now)
{
    /* A doorbell can ring just before the sideband has the record. */
    bool is_busy = now < sampler->drain.last_mapping_time + BUSY_NSEC ||
                   (!sampler->is_muted && events_doorbell_rang(&sampler->events));
    bool was_muted = TAKE_VALUE(sampler->is_muted, is_busy);

    if (is_busy != was_muted)
        events_mute_doorbells(&sampler->events, is_busy);

    /* One more short sleep finds what came just before they could ring again. */
    if (is_busy || was_muted)
        return BUSY_TICK_MSEC;
    return (int)MIN(TICK_MSEC, (sampler->deadline - now) / NSEC_PER_MSEC + 1);
}

static Ending run(Sampler *sampler)
{
    enum {
        WATCH_CONTROL,
        WATCH_TARGET
    };
    _cleanup_vector_ VECTOR(struct pollfd) watches = {};
    uint64_t next_tick = 0, next_progress = 0;

    VECTOR_PUSH(&watches, { .fd = FD_CONTROL, .events = POLLIN });
    VECTOR_PUSH(&watches, { .fd = sampler->attachment.pidfd, .events = POLLIN });
    VECTOR_FOREACH(channel, &sampler->events.channels)
        VECTOR_PUSH(&watches, { .fd = channel->fd, .events = POLLIN });
    VECTOR_FOREACH(doorbell, &sampler->events.doorbells)
        VECTOR_PUSH(&watches, { .fd = doorbell->fd, .events = POLLIN });

    for (uint64_t now = monotonic_nsec(); now < sampler->deadline; now = monotonic_nsec()) {
        poll(watches.items, watches.n, set_doorbells(sampler, now));

        Ending ending =
            watches.items[WATCH_CONTROL].revents ? take_commands(sampler) : ENDING_NOT_YET;
        if (ending != ENDING_NOT_YET)
            return ending;
        if (drain_round(&sampler->drain) < 0)
            return ENDING_INTERRUPTED;

        now = monotonic_nsec();
        if (watches.items[WATCH_TARGET].revents) {
            watches.items[WATCH_TARGET].fd = -1;
            next_tick = 0;
            if (sampler->job->sampler.launch)
                sampler->deadline = MIN(sampler->deadline, now + EXIT_GRACE_NSEC);
        }
        if (now >= next_tick) {
            next_tick = now + TICK_MSEC * NSEC_PER_MSEC;
            if (!sampler->job->sampler.launch && events_hung_up(&sampler->events))
                return ENDING_DONE;
        }
        if (now >= next_progress) {
            next_progress = now + PROGRESS_NSEC;
            if (drain_report_progress(&sampler->drain, false) < 0)
                return ENDING_INTERRUPTED;
        }
    }
    return ENDING_DONE;
}

int main(void)
{
    static Sampler sampler;
    SamplerReport report = { .type = SAMPLER_STARTED };
    Error error;

    sampler.job = helper_begin("profd-sampler");

    report.error = start(&sampler, &report, &error);
    if (report.error < 0) {
        report.type = SAMPLER_FAILED;
        snprintf(report.text, sizeof report.text, "%s", error.message);
    }
    if (message_send(FD_CONTROL, &report, sizeof report, -1) < 0 || report.error < 0)
        _exit(EXIT_FAILURE);

    Ending ending = run(&sampler);

    events_disable(&sampler.events);
    int r =
        drain_round(&sampler.drain) ?: drain_report_progress(&sampler.drain, ending == ENDING_DONE);

    /* The recorder can finish while the kernel takes our events apart. */
    close(FD_STREAM);

    /* Exit handlers may need more than the sandbox allows. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
