/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd-sampler: attaches to one recording's target as root, gives up root, and passes its records
 * on to the recorder. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/sampler/collector.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/sandbox.h"

#define PROGRESS_NSEC (400 * NSEC_PER_MSEC)
#define BACKGROUND_PROGRESS_NSEC NSEC_PER_SEC

/* After a launched command exits, its client has this long to stop us with the exit status. */
#define EXIT_GRACE_NSEC (2 * NSEC_PER_SEC)

typedef struct Sampler {
    Job *job;
    Target target;
    EventProblems problems;
    const CollectorType *type;
    Collector *collector;
    Pipeline pipeline;
    PollFds watches;
    uint64_t deadline, next_report;
    uint64_t delay_end; /* NEVER unless the recording is in its first pause, and that is to end */
    bool wants_pause;
    uint32_t n_pause_commands, n_pause_commands_done;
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

    /* A program that sets its title fills the rest of its arguments' place with NULs. */
    while (n > 1 && report->text[n - 1] == '\0' && report->text[n - 2] == '\0')
        n--;
    report->text_size = (size_t)MAX(n, 0);
}

static uint32_t count_usable_cpus(const Plan *plan, pid_t pid)
{
    _cleanup_vector_ IdVector online = {};
    cpu_set_t allowed[(CPU_NUMBER_MAX + 1) / CPU_SETSIZE];
    bool is_bound = pid > 0 && sched_getaffinity(pid, sizeof allowed, allowed) == 0;
    uint32_t n = 0;

    machine_cpus("online", &online);
    VECTOR_FOREACH(cpu, &online)
        n += !plan->skips_cpu[*cpu] && (!is_bound || CPU_ISSET_S(*cpu, sizeof allowed, allowed));
    return n;
}

static int open_collector(Sampler *sampler, Error *error)
{
    Job *job = sampler->job;

    int r =
        probe_events(job, &sampler->problems, error) ?: target_open(job, &sampler->target, error);
    if (r < 0)
        return r;

    sampler->type = job->sampler.uses_collector ? &bpf_collector : &perf_collector;
    sampler->collector = must_calloc(1, sampler->type->size);
    *sampler->collector =
        (Collector){ job, &sampler->target, &sampler->problems, &sampler->pipeline };
    return sampler->type->open(sampler->collector, error);
}

/* profd opens events by the plan later on, so it must have that while we are still root. */
static int start_as_root(Sampler *sampler, SamplerReport *report, Error *error)
{
    const Job *job = sampler->job;

    /* Best effort: on a busy machine, this is what lets us open a binary in time. */
    setpriority(PRIO_PROCESS, 0, -10);

    int r = open_collector(sampler, error);
    if (r < 0)
        return r;

    report->type = SAMPLER_ATTACHED;
    report->pid = sampler->target.pid;
    report->cpu_count = count_usable_cpus(&job->plan, report->pid);
    report->plan = job->plan;

    uint64_t now = monotonic_nsec();
    report->start_nsec = MAX(now, job->sampler.begin_nsec);
    report->started_usec = realtime_usec() + (report->start_nsec - now) / NSEC_PER_USEC;
    r = sampler->type->enable(sampler->collector, report->start_nsec == now);
    if (r < 0)
        return error_set(error, r, "cannot enable the events: %m");

    r = message_send_blocking(FD_CONTROL, report, sizeof *report, -1);
    return r < 0 ? error_set(error, r, "the sampler cannot reach profd: %m") : 0;
}

static int start(Sampler *sampler, SamplerReport *report, Error *error)
{
    const Job *job = sampler->job;
    Pipeline *pipeline = &sampler->pipeline;

    int r = start_as_root(sampler, report, error);
    if (r < 0)
        return r;

    r = sandbox_enter_sampler(job);
    if (r < 0)
        return error_set(error, -EIO, "the sampler cannot drop its privileges: %s", strerror(-r));

    r = pipeline_init(pipeline, job);
    if (r < 0)
        return error_set(error, -EIO, "the sampler cannot map its memory: %s", strerror(-r));

    pipeline->begin = report->start_nsec;
    uint64_t delay_end = pipeline->begin + job->sampler.delay_usec * NSEC_PER_USEC;
    sampler->wants_pause = job->sampler.delay_usec > 0;
    sampler->delay_end = sampler->wants_pause ? delay_end : NEVER;
    if (sampler->wants_pause)
        pipeline_set_paused(pipeline, true, pipeline->begin);
    if (job->sampler.duration_usec)
        pipeline->end = delay_end + job->sampler.duration_usec * NSEC_PER_USEC;
    sampler->deadline = pipeline->end;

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
    sanitizer_set_symbols(&sampler->pipeline.sanitizer, &symbols);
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
            sampler->deadline = sampler->pipeline.end = MIN(sampler->deadline, command.time);
        } else if (command.type == SAMPLER_PAUSE || command.type == SAMPLER_RESUME) {
            sampler->wants_pause = command.type == SAMPLER_PAUSE;
            sampler->delay_end = NEVER;
            sampler->n_pause_commands++;
        } else if (sampler->type->adopt) {
            command.event.fd = TAKE_FD(fd);
            sampler->type->adopt(sampler->collector, &command);
        }
    }
}

/* The collector stops first and starts last, so that the pipeline drops nothing that it has
 * counted.
 */
static int change_pause(Sampler *sampler, bool is_paused)
{
    int r = is_paused ? sampler->type->set_paused(sampler->collector, true) : 0;
    if (r < 0)
        return r;

    r = sampler->type->read(sampler->collector, false);
    if (r < 0)
        return r;

    pipeline_set_paused(&sampler->pipeline, is_paused, monotonic_nsec());
    r = is_paused ? 0 : sampler->type->set_paused(sampler->collector, false);
    return r ?: pipeline_send(&sampler->pipeline, true);
}

static int update_pause(Sampler *sampler)
{
    if (monotonic_nsec() >= sampler->delay_end) {
        sampler->wants_pause = false;
        sampler->delay_end = NEVER;
    }

    bool has_changed = sampler->wants_pause != sampler->pipeline.is_paused;
    if (!has_changed && sampler->n_pause_commands_done == sampler->n_pause_commands)
        return 0;

    int r = has_changed ? change_pause(sampler, sampler->wants_pause) : 0;
    if (r < 0)
        return r;

    SamplerMessage message = { .type = SAMPLER_PAUSED,
                               .is_paused = sampler->wants_pause,
                               .n_pause_commands = sampler->n_pause_commands };
    sampler->n_pause_commands_done = sampler->n_pause_commands;
    return message_send_blocking(FD_CONTROL, &message, sizeof message, -1);
}

enum {
    WATCH_CONTROL,
    WATCH_TARGET,
    WATCH_CALLER,
};

static void sleep_until_needed(Sampler *sampler)
{
    uint64_t now = monotonic_nsec();

    sampler->watches.n = 0;
    VECTOR_PUSH(&sampler->watches, { .fd = FD_CONTROL, .events = POLLIN });
    VECTOR_PUSH(&sampler->watches, { .fd = sampler->target.pidfd, .events = POLLIN });
    VECTOR_PUSH(&sampler->watches, { .fd = sampler->target.caller_fd, .events = POLLIN });

    uint64_t until = sampler->type->prepare_sleep(sampler->collector, &sampler->watches, now);
    if (until != NEVER)
        until = MIN(until, sampler->next_report);
    if (sampler->n_pause_commands != sampler->n_pause_commands_done)
        until = now;
    until = MAX(MIN(until, MIN(sampler->deadline, sampler->delay_end)), now);

    struct timespec timeout = { (time_t)((until - now) / NSEC_PER_SEC),
                                (long)((until - now) % NSEC_PER_SEC) };
    ppoll(sampler->watches.items, sampler->watches.n, &timeout, NULL);
}

/* Reports keep step with the start, however long one takes. */
static void schedule_report(Sampler *sampler, uint64_t now)
{
    const Job *job = sampler->job;
    uint64_t usual = job->plan.is_background ? BACKGROUND_PROGRESS_NSEC : PROGRESS_NSEC;
    uint64_t wanted = job->sampler.interval_usec * NSEC_PER_USEC;
    uint64_t interval = wanted ?: usual;
    uint64_t begin = sampler->pipeline.begin;

    sampler->next_report = now < begin ? begin : now + interval - (now - begin) % interval;
}

static bool target_has_ended(Sampler *sampler, uint64_t now)
{
    bool has_exited = sampler->watches.items[WATCH_TARGET].revents;

    if (has_exited)
        closep(&sampler->target.pidfd);
    if (!sampler->job->sampler.launch)
        return sampler->type->has_ended(sampler->collector, has_exited);

    if (has_exited)
        sampler->deadline = MIN(sampler->deadline, now + EXIT_GRACE_NSEC);
    return false;
}

static Ending step(Sampler *sampler)
{
    sleep_until_needed(sampler);

    Ending ending =
        sampler->watches.items[WATCH_CONTROL].revents ? take_commands(sampler) : ENDING_NOT_YET;
    if (ending != ENDING_NOT_YET)
        return ending;
    if (update_pause(sampler) < 0 || sampler->type->read(sampler->collector, false) < 0)
        return ENDING_INTERRUPTED;

    uint64_t now = monotonic_nsec();
    if (sampler->watches.items[WATCH_CALLER].revents || target_has_ended(sampler, now) ||
        now >= sampler->deadline)
        return ENDING_DONE;
    if (sampler->pipeline.time < sampler->next_report)
        return ENDING_NOT_YET;

    schedule_report(sampler, now);
    return sampler->type->report(sampler->collector, ENDING_NOT_YET) < 0 ? ENDING_INTERRUPTED
                                                                         : ENDING_NOT_YET;
}

/* Tells profd that the recording has ended. Returns whether to wait for the recorder. */
static bool end_recording(Sampler *sampler)
{
    SamplerMessage message = { .type = SAMPLER_ENDED };

    message_send_blocking(FD_CONTROL, &message, sizeof message, -1);
    if (!sampler->job->sampler.launch || !sampler->type->finish)
        return false;

    /* What still runs of a command must not be sampled while we wait. */
    return !task_access_has_live_process(&sampler->pipeline.access) ||
           sampler->type->set_paused(sampler->collector, true) == 0;
}

int main(void)
{
    static Sampler sampler;
    static SamplerReport report;
    Error error;

    sampler.job = helper_begin("profd-sampler");

    report.error = start(&sampler, &report, &error);
    if (report.error < 0) {
        report.type = SAMPLER_FAILED;
        snprintf(report.text, sizeof report.text, "%s", error.message);
        message_send_blocking(FD_CONTROL, &report, sizeof report, -1);
        _exit(EXIT_FAILURE);
    }
    if (message_send_blocking(FD_CONTROL, &report, sizeof report, -1) < 0)
        _exit(EXIT_FAILURE);

    /* profd has already sent the kernel's symbols, and the stacks of sleeping threads need them. */
    Ending ending = take_commands(&sampler);
    sampler.type->start(sampler.collector);
    if (sampler.job->sampler.interval_usec)
        schedule_report(&sampler, sampler.pipeline.begin);
    while (ending == ENDING_NOT_YET)
        ending = step(&sampler);

    int r = sampler.type->read(sampler.collector, true)
                ?: sampler.type->report(sampler.collector, ending);
    bool will_wait = r == 0 && ending == ENDING_DONE && end_recording(&sampler);

    /* The recorder can finish while the kernel takes our events apart. */
    close(FD_STREAM);
    if (will_wait)
        sampler.type->finish(sampler.collector);

    /* Exit handlers may need more than the sandbox allows. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
