/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/start.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "daemon/server/base/refusal.h"
#include "daemon/server/run/sampler-messages.h"
#include "daemon/shared/arena.h"

#define ERRNO_LIMIT 4096

static const char *method_of(const Job *job)
{
    if (job->plan.is_system_wide)
        return job->sampler.has_cgroup ? "cgroup" : "cpus";
    return job->sampler.uses_collector ? "cgroup" : "tasks";
}

static void describe_target(RecordingInfo *info, const SamplerReport *report)
{
    const Plan *plan = &report->plan;
    size_t used = 0;

    info->pid = report->pid;
    info->cpu_count = report->cpu_count;
    info->started_usec = report->started_usec;
    info->frequency = plan->counts ? 0 : plan->events->frequency;
    info->period = plan->counts ? 0 : plan->events->period;
    PLAN_FOREACH(event, plan)
        if (used < sizeof info->event && !event_traits(event->kind)->is_on_request)
            used += snprintf(info->event + used, sizeof info->event - used, "%s%s", used ? "," : "",
                             event->name);
}

/* Two readings of the wall clock would leave a gap of microseconds between a recording and the one
 * that it continues. A difference of a second or more means that the clock was set. */
static bool continues_predecessor(const Run *run, const SamplerReport *report)
{
    uint64_t difference =
        MAX(report->started_usec, run->begin_usec) - MIN(report->started_usec, run->begin_usec);

    return report->start_nsec == run->job->sampler.begin_nsec && difference < USEC_PER_SEC;
}

static void take_attachment(Run *run, const SamplerReport *report)
{
    run->is_attached = true;
    run->job->plan = report->plan;
    run->job->recorder.start_nsec = report->start_nsec;
    describe_target(&run->info, report);
    snprintf(run->info.method, sizeof run->info.method, "%s", method_of(run->job));
    if (continues_predecessor(run, report))
        run->info.started_usec = run->begin_usec;
}

static void take_command_line(RecordingInfo *info, const SamplerReport *report)
{
    _cleanup_json_ json_object *words = json_new_array();

    for (size_t at = 0; at < MIN(report->text_size, sizeof report->text);
         at += strlen(report->text + at) + 1)
        json_append(words, json_new_text(report->text + at));

    json_object_put(info->command);
    info->command = command_mask(words);
}

/* The opener exits by itself, and successfully, only when the recorder has. */
static void on_opener_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;

    run->opener = NULL;
    if (!succeeded && run->phase != RUN_CLOSING)
        run_interrupt(run);
}

/* Returns the recorder's end of its socket. */
static int start_opener(Run *run)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int recorders_end = pair[0], openers_end = pair[1];
    HelperSpec spec = {
        "profd-opener",           run->supervisor->opener_program, run->job,
        .opener_fd = openers_end, .on_exit = on_opener_exit,       .userdata = run
    };
    return helper_start(run->supervisor->base, &spec, &run->opener) ?: TAKE_FD(recorders_end);
}

static int begin_recording(Run *run)
{
    Supervisor *supervisor = run->supervisor;
    RecorderJob *job = &run->job->recorder;
    _cleanup_close_ int stream_fd = TAKE_FD(run->stream_fd),
                        emulated_fd = TAKE_FD(run->emulated_fd),
                        runtimes_fd = TAKE_FD(run->runtimes_fd);

    int r = store_create(supervisor->store, &run->info, run->job->uid);
    if (r < 0)
        return r;
    map_put_pointer(&supervisor->runs_by_id, run->info.id, run);
    supervisor_notify(supervisor, run, RUN_GOT_ID);

    job->has_emulator = emulated_fd >= 0;
    job->has_opener = run->job->plan.is_system_wide && !run->job->plan.counts;
    snprintf(job->snapshot_name, sizeof job->snapshot_name, SNAPSHOT_NAME);

    _cleanup_json_ json_object *json = info_to_json(&run->info);
    const char *text = json_format(json);
    _cleanup_close_ int info_fd = sealed_file_create("info", text, strlen(text));
    _cleanup_close_ int opener_fd = job->has_opener ? start_opener(run) : -1;
    if (info_fd < 0 || (job->has_opener && opener_fd < 0))
        return info_fd < 0 ? info_fd : opener_fd;

    HelperSpec spec = { .info_fd = info_fd,
                        .stream_fd = stream_fd,
                        .emulator_fd = emulated_fd,
                        .opener_fd = opener_fd,
                        .runtimes_fd = runtimes_fd,
                        .arena_fd = run->arena_fd };
    return run_start_recorder(run, spec);
}

static void take_start(Run *run, const SamplerReport *report)
{
    if (json_length(run->info.command) == 0)
        take_command_line(&run->info, report);

    int r = begin_recording(run);
    if (r < 0) {
        run->failure = error_set(&run->error, PROTOCOL_FAILED,
                                 "profd cannot store a new recording: %s", strerror(-r));
        helper_hang_up(run->sampler);
    }
}

static void take_failure(Run *run, const SamplerReport *report)
{
    /* The request has been checked, so an EINVAL is the kernel's, and no mistake of the
     * client's. */
    int code = report->error < 0 && report->error > -ERRNO_LIMIT && report->error != -EINVAL
                   ? refusal_from_errno(report->error)
                   : PROTOCOL_FAILED;

    run->failure = error_set(&run->error, code, "%s", report->text);
}

static int on_sampler_message(int socket, void *userdata)
{
    Run *run = userdata;

    if (run->stream_fd < 0)
        return sampler_message_receive(run, socket);

    _cleanup_free_ SamplerReport *report = NEW(SamplerReport);
    int r = message_receive(socket, report, sizeof *report, NULL);
    if (r <= 0)
        return r;

    /* Once it is attached the sampler is no longer root, and cannot change the plan. */
    report->text[sizeof report->text - 1] = '\0';
    if (report->type == SAMPLER_ATTACHED && !run->is_attached)
        take_attachment(run, report);
    else if (report->type == SAMPLER_STARTED && run->is_attached && run->failure == 0)
        take_start(run, report);
    else if (report->type == SAMPLER_FAILED && run->failure == 0)
        take_failure(run, report);
    return r;
}

static void on_sampler_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;

    run->sampler = NULL;
    if (!run->recorder)
        run_fail_to_start(run, "sampler");
    else if (run->phase == RUN_RECORDING)
        run_enter_phase(run, RUN_CLOSING);
}

/* The emulator exits by itself, and successfully, only when the recorder has. */
static void on_emulator_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;

    run->emulator = NULL;
    if (!succeeded && run->phase != RUN_CLOSING)
        run_interrupt(run);
}

/* Fills in the rest of SPEC. *RET_STREAM_FD is where the recorder reads its records. */
static int start_source(Run *run, HelperSpec spec, Helper **ret, int *ret_stream_fd)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();

    _cleanup_close_ int write_end = ends[1];
    *ret_stream_fd = ends[0];
    fcntl(write_end, F_SETPIPE_SZ, (int)STREAM_PIPE_BYTES);

    spec.job = run->job;
    spec.stream_fd = write_end;
    spec.userdata = run;
    return helper_start(run->supervisor->base, &spec, ret);
}

static int connect_to_collector(const Run *run)
{
    CollectorClient client = { run->account->uid, run->supervisor->config->ring_memory_per_user };

    return collector_connect(run->supervisor->collector, &client);
}

/* Returns the sampler's end of its socket to the recorder. */
static int connect_to_recorder(Run *run)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    run->runtimes_fd = pair[1];
    return pair[0];
}

static int start_sources(Run *run)
{
    bool has_emulator = run->job->plan.branches == BRANCHES_EMULATED;
    int pair[2] = { -1, -1 };

    run->arena_fd = arena_create();
    if (run->arena_fd < 0)
        return run->arena_fd;

    const SamplerJob *job = &run->job->sampler;
    _cleanup_close_ int collector_fd =
        job->uses_collector || job->counts_usage ? connect_to_collector(run) : -1;
    if (job->uses_collector && collector_fd < 0)
        return collector_fd;

    _cleanup_close_ int runtimes_fd = job->uses_collector ? connect_to_recorder(run) : -1;
    if (job->uses_collector && runtimes_fd < 0)
        return runtimes_fd;
    if (has_emulator && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int samplers_end = pair[0], emulators_end = pair[1];
    HelperSpec sampler = { "profd-sampler",
                           run->supervisor->sampler_program,
                           .emulator_fd = samplers_end,
                           .cgroup_fd = run->cgroup_fd,
                           .collector_fd = collector_fd,
                           .runtimes_fd = runtimes_fd,
                           .arena_fd = run->arena_fd,
                           .on_message = on_sampler_message,
                           .on_exit = on_sampler_exit };
    HelperSpec emulator = { "profd-emulator", run->supervisor->emulator_program,
                            .emulator_fd = emulators_end, .on_exit = on_emulator_exit };

    return (has_emulator ? start_source(run, emulator, &run->emulator, &run->emulated_fd) : 0)
               ?: start_source(run, sampler, &run->sampler, &run->stream_fd);
}

int run_start(Supervisor *supervisor, Request *request, Run **ret, Error *error)
{
    Run *run = run_new(supervisor, request);

    int r = start_sources(run);
    if (r < 0) {
        run_free(run);
        return error_set(error, PROTOCOL_FAILED, "profd cannot start a sampler: %s", strerror(-r));
    }

    run_send_symbols(run);
    *ret = run;
    return 0;
}
