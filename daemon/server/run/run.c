#include "daemon/server/run/run.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/run/sampler-messages.h"
#include "daemon/shared/arena.h"

/* How long starting or closing may take. A hung file system can stall either for good. */
#define DEADLINE_SECONDS 60
#define ERRNO_LIMIT 4096
#define GID_NOBODY 65534

static void set_deadline(Run *run)
{
    evtimer_add(run->deadline, &(struct timeval){ .tv_sec = DEADLINE_SECONDS });
}

static void miss_deadline(int fd, short what, void *userdata)
{
    Run *run = userdata;

    log_warning("a recording of uid %" PRIu64 " is stuck, so its helpers are killed",
                run->info.owner);
    helper_kill(run->sampler);
    helper_kill(run->recorder);
}

static void miss_copy_deadline(int fd, short what, void *userdata)
{
    const Run *run = userdata;

    helper_kill(run->copier);
}

static Run *run_new(Server *server, Request *request)
{
    Run *run = NEW(Run);

    *run = (Run){
        .info = request->info,
        .use.time = monotonic_nsec(),
        .snapshot_fd = NO_SNAPSHOT,
        .server = server,
        .account = account_get(&server->accounts, catalog_account_of(&request->info)),
        .ring_bytes = request->ring_bytes,
        .job = TAKE_PTR(request->job),
        .sampler_ring_bytes = SAMPLER_RING_BYTES,
        .cgroup_fd = TAKE_FD(request->cgroup_fd),
        .arena_fd = -1,
        .stream_fd = -1,
        .emulated_fd = -1,
        .deadline = MUST(evtimer_new(server->base, miss_deadline, run)),
        .copy_deadline = MUST(evtimer_new(server->base, miss_copy_deadline, run)),
    };
    request->info = (RecordingInfo){};
    run->job->log_level = log_get_level();
    run->account->running++;
    run->account->ring_bytes += run->ring_bytes;
    LIST_INSERT_HEAD(&server->runs, run, link);
    set_deadline(run);
    server_runs_changed(server);
    return run;
}

void run_free(Run *run)
{
    Server *server = run->server;

    helper_drop(run->sampler);
    helper_drop(run->recorder);
    helper_drop(run->emulator);
    helper_drop(run->opener);
    helper_drop(run->copier);
    waiters_wake(&run->watchers, NULL);

    run->account->running--;
    run->account->ring_bytes -= run->ring_bytes;
    account_release(&server->accounts, run->account);
    map_remove(&server->runs_by_id, run->info.id);
    LIST_REMOVE(run, link);

    event_free(run->deadline);
    event_free(run->copy_deadline);
    closep(&run->arena_fd);
    closep(&run->stream_fd);
    closep(&run->emulated_fd);
    closep(&run->cgroup_fd);
    vector_free(&run->counts);
    vector_free(&run->next_counts);
    info_done(&run->info);
    free(run->job);
    free(run);
    server_runs_changed(server);
}

static void enter_phase(Run *run, RunPhase phase)
{
    static const char *const names[] = {
        [RUN_STARTING] = "starting", [RUN_RECORDING] = "recording", [RUN_CLOSING] = "closing",
        [RUN_ENDED] = "ended",       [RUN_FAILED] = "failed",
    };

    log_debug("recording %" PRIu64 " of uid %" PRIu64 ": %s", run->info.id, run->info.owner,
              names[phase]);
    run->phase = phase;
    if (phase == RUN_CLOSING)
        set_deadline(run);
    else
        evtimer_del(run->deadline);
    waiters_wake(&run->waiters, run);
    if (run->info.is_always_on)
        always_on_notice(run->server, run);
}

static void end(Run *run, RunPhase phase)
{
    enter_phase(run, phase);
    retention_wake(run->server);
    run_free(run);
}

static void fail_to_start(Run *run, const char *helper)
{
    if (run->failure == 0)
        run->failure =
            error_set(&run->error, -EIO,
                      "the %s ended before the recording began; profd's log says why", helper);
    if (run->info.id)
        store_delete(&run->server->store, run->info.id);
    end(run, RUN_FAILED);
}

static void remove_snapshot(const Run *run)
{
    store_remove_file(&run->server->store, run->info.id, SNAPSHOT_NAME);
    store_remove_file(&run->server->store, run->info.id, SNAPSHOT_NAME "-journal");
}

static void finish(Run *run)
{
    Store *store = &run->server->store;
    RecordingInfo *info = &run->info;

    helper_drop(TAKE_PTR(run->copier));
    remove_snapshot(run);

    info->state = run->final_state != RECORDING_RUNNING ? run->final_state : RECORDING_INTERRUPTED;
    info->state = run->state_at_limit ?: info->state;
    info->ended_usec = MAX(info->started_usec, info->ended_usec);
    info->bytes = store_recording_bytes(store, info->id);

    int r = store_save(store, info);
    if (r < 0)
        log_error("cannot note the end of recording %" PRIu64 ": %s", info->id, strerror(-r));
    if (!info->is_always_on || info->state != RECORDING_DONE)
        audit(AUDIT_ENDED, info, "recording %" PRIu64 " is %s; samples: %" PRIu64, info->id,
              recording_state_name(info->state), info->totals.samples);
    run->server->statistics.ended[info->state]++;
    run->server->statistics.samples += info->totals.samples;
    run->server->statistics.lost += totals_lost(&info->totals);
    end(run, RUN_ENDED);
}

/* Fills in the rest of SPEC. */
static int start_recorder(Run *run, RecorderTask task, HelperSpec spec, Helper **ret)
{
    _cleanup_close_ int directory = store_open_directory(&run->server->store, run->info.id);
    if (directory < 0)
        return directory;

    run->job->recorder.task = task;
    spec.name = "profd-recorder";
    spec.program_fd = run->server->recorder_program;
    spec.job = run->job;
    spec.directory_fd = directory;
    spec.userdata = run;
    return helper_start(run->server->base, &spec, ret);
}

static void log_start(const RecordingInfo *info)
{
    _cleanup_free_ char *target = info->pid       ? must_asprintf("process %" PRIu64, info->pid)
                                  : *info->cgroup ? must_asprintf("cgroup %s", info->cgroup)
                                                  : must_strdup("the machine");

    if (!info->is_always_on)
        audit(AUDIT_STARTED, info, "recording %" PRIu64 " started: uid %" PRIu64 " profiles %s",
              info->id, info->owner, target);
}

/* A recording's length is measured on the monotonic clock, so the wall clock has no say here. */
static uint64_t latest_possible_end(const Run *run)
{
    uint64_t start = run->job->recorder.start_nsec;

    /* Only an earlier profd knew when one that is being recovered started. */
    return run->info.started_usec + (start ? usec_since(start) : LIMIT_DURATION_USEC);
}

/* A recorder runs as the owner and reads their binaries. Only its figures are believed. */
static int on_recorder_message(int socket, void *userdata)
{
    Run *run = userdata;
    RecorderReport report;

    int r = message_receive(socket, &report, sizeof report, NULL);
    if (r <= 0 || report.state > RECORDING_TRUNCATED || run->failure < 0)
        return r;

    run->info.totals = report.totals;
    run->reported_bytes = MIN(report.bytes, run->job->recorder.size_limit);
    run->is_void = report.is_void && run->is_recovering;
    if (report.state != RECORDING_RUNNING) {
        run->final_state = (RecordingState)report.state;
        run->info.ended_usec = MIN(report.ended_usec, latest_possible_end(run));
    } else if (run->phase == RUN_STARTING) {
        log_start(&run->info);
        enter_phase(run, RUN_RECORDING);
        if (!run->sampler || run->stop_is_wanted)
            run_stop(run);
    } else if (run->info.is_always_on) {
        always_on_notice_size(run->server, run, report.bytes);
    }
    return r;
}

static void on_recorder_exit(bool succeeded, void *userdata);

static void close_abandoned_file(Run *run)
{
    HelperSpec spec = { .on_message = on_recorder_message, .on_exit = on_recorder_exit };

    run->is_recovering = true;
    if (store_release_reserve(&run->server->store))
        run->state_at_limit = RECORDING_TRUNCATED;
    helper_drop(TAKE_PTR(run->sampler));
    enter_phase(run, RUN_CLOSING);
    if (start_recorder(run, RECORDER_RECOVER, spec, &run->recorder) < 0)
        finish(run);
}

static void on_recorder_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;

    run->recorder = NULL;
    if (run->phase == RUN_STARTING || run->is_void || run->failure < 0)
        fail_to_start(run, "recorder");
    else if (run->final_state == RECORDING_RUNNING && !run->is_recovering)
        close_abandoned_file(run);
    else
        finish(run);
}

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
        if (used < sizeof info->event)
            used += snprintf(info->event + used, sizeof info->event - used, "%s%s", used ? "," : "",
                             event->name);
}

static void take_attachment(Run *run, const SamplerReport *report)
{
    run->is_attached = true;
    run->job->plan = report->plan;
    run->job->recorder.start_nsec = report->start_nsec;
    describe_target(&run->info, report);
    snprintf(run->info.method, sizeof run->info.method, "%s", method_of(run->job));
    if (run->info.is_always_on)
        run->info.started_usec =
            always_on_start_usec(run->server, report->start_nsec, report->started_usec);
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

/* It exits by itself, and successfully, only when the recorder has. */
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
    HelperSpec spec = { "profd-opener",           run->server->opener_program, run->job,
                        .opener_fd = openers_end, .on_exit = on_opener_exit,   .userdata = run };
    return helper_start(run->server->base, &spec, &run->opener) ?: TAKE_FD(recorders_end);
}

static int begin_recording(Run *run)
{
    Server *server = run->server;
    RecorderJob *job = &run->job->recorder;
    _cleanup_close_ int stream_fd = TAKE_FD(run->stream_fd),
                        emulated_fd = TAKE_FD(run->emulated_fd);

    int r = store_create(&server->store, &run->info, run->job->uid);
    if (r < 0)
        return r;
    map_put_pointer(&server->runs_by_id, run->info.id, run);
    retention_hold(server, run->job->sampler.caller, run->info.id);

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
                        .arena_fd = run->arena_fd,
                        .on_message = on_recorder_message,
                        .on_exit = on_recorder_exit };
    return start_recorder(run, RECORDER_RECORD, spec, &run->recorder);
}

static void take_start(Run *run, const SamplerReport *report)
{
    if (json_length(run->info.command) == 0)
        take_command_line(&run->info, report);

    int r = begin_recording(run);
    if (r < 0) {
        run->failure =
            error_set(&run->error, -EIO, "profd cannot store a new recording: %s", strerror(-r));
        helper_hang_up(run->sampler);
    }
}

static void take_failure(Run *run, const SamplerReport *report)
{
    /* The request has been checked, so an EINVAL is the kernel's, and no mistake of the client's.
     */
    int code = report->error < 0 && report->error > -ERRNO_LIMIT && report->error != -EINVAL
                   ? report->error
                   : -EIO;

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
        fail_to_start(run, "sampler");
    else if (run->phase == RUN_RECORDING)
        enter_phase(run, RUN_CLOSING);
}

/* It exits by itself, and successfully, only when the recorder has. */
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
    return helper_start(run->server->base, &spec, ret);
}

static int connect_to_collector(const Run *run)
{
    CollectorClient client = { run->account->uid, run->server->config.ring_memory_per_user };

    return collector_connect(&run->server->collector, &client);
}

static int start_sources(Run *run)
{
    bool has_emulator = run->job->plan.branches == BRANCHES_EMULATED;
    int pair[2] = { -1, -1 };

    run->arena_fd = arena_create();
    if (run->arena_fd < 0)
        return run->arena_fd;

    _cleanup_close_ int collector_fd =
        run->job->sampler.uses_collector ? connect_to_collector(run) : -1;
    if (run->job->sampler.uses_collector && collector_fd < 0)
        return collector_fd;
    if (has_emulator && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int samplers_end = pair[0], emulators_end = pair[1];
    HelperSpec sampler = { "profd-sampler",
                           run->server->sampler_program,
                           .emulator_fd = samplers_end,
                           .cgroup_fd = run->cgroup_fd,
                           .collector_fd = collector_fd,
                           .arena_fd = run->arena_fd,
                           .on_message = on_sampler_message,
                           .on_exit = on_sampler_exit };
    HelperSpec emulator = { "profd-emulator", run->server->emulator_program,
                            .emulator_fd = emulators_end, .on_exit = on_emulator_exit };

    return (has_emulator ? start_source(run, emulator, &run->emulator, &run->emulated_fd) : 0)
               ?: start_source(run, sampler, &run->sampler, &run->stream_fd);
}

int run_start(Server *server, Request *request, Run **ret, Error *error)
{
    Run *run = run_new(server, request);

    int r = start_sources(run);
    if (r < 0) {
        run_free(run);
        return error_set(error, -EIO, "profd cannot start a sampler: %s", strerror(-r));
    }

    run_send_symbols(run);
    *ret = run;
    return 0;
}

void run_recover(Server *server, RecordingInfo *info)
{
    Request request = { NEW(Job), *info, .cgroup_fd = -1 };

    request.job->uid = (uid_t)info->owner;
    request.job->gid = GID_NOBODY;
    store_find_writer(&server->store, info->id, &request.job->uid);

    Run *run = run_new(server, &request);
    map_put_pointer(&server->runs_by_id, run->info.id, run);
    close_abandoned_file(run);
}

void run_stop(Run *run)
{
    run->stop_is_wanted = true;
    if (run->phase == RUN_RECORDING) {
        helper_send(run->sampler, &(SamplerCommand){ .type = SAMPLER_STOP }, sizeof(SamplerCommand),
                    -1);
        enter_phase(run, RUN_CLOSING);
    }
}

void run_cancel(Run *run)
{
    if (run->failure == 0)
        run->failure = error_set(&run->error, -ECANCELED, "the caller has gone");
    helper_kill(run->sampler);
    helper_kill(run->recorder);
}

uint64_t run_stored_bytes(const Run *run)
{
    return MAX(store_recording_bytes(&run->server->store, run->info.id), run->reported_bytes);
}

void run_interrupt(Run *run)
{
    helper_hang_up(run->sampler);
}

void run_end_at_limit(Run *run, RecordingState state, const char *setting)
{
    if (*run->info.limit)
        return;

    snprintf(run->info.limit, sizeof run->info.limit, "%s", setting);
    run->state_at_limit = state;
    run_stop(run);
}

void run_set_exit_status(Run *run, RecorderNotice notice)
{
    run->info.exit_status = notice.exit_status;
    run->info.command_usec = notice.command_usec;
    helper_send(run->recorder, &notice, sizeof notice, -1);
}

void run_send_symbols(Run *run)
{
    if (!run->info.counts && !run->job->sampler.hides_kernel)
        helper_send(run->sampler, &(SamplerCommand){ .type = SAMPLER_SYMBOLS },
                    sizeof(SamplerCommand), run->server->symbols.fd);
}

void run_set_sampler_ring(Run *run, uint64_t bytes)
{
    uint64_t change = bytes - TAKE_VALUE(run->sampler_ring_bytes, bytes);

    run->ring_bytes += change;
    run->account->ring_bytes += change;
}

static void on_copier_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;
    Store *store = &run->server->store;

    run->copier = NULL;
    run->snapshot_fd = succeeded ? store_open_file(store, run->info.id, SNAPSHOT_NAME) : -EIO;
    remove_snapshot(run);
    waiters_wake(&run->waiters, run);
    closep(&run->snapshot_fd);
    run->snapshot_fd = NO_SNAPSHOT;
}

int run_request_snapshot(Run *run)
{
    HelperSpec spec = { .on_exit = on_copier_exit };
    const Server *server = run->server;

    if (run->copier)
        return 0;

    /* A copy stays on the disk until its clients have read it. */
    if (store_free_bytes(&server->store) <
        server->config.keep_free + store_recording_bytes(&server->store, run->info.id))
        return -ENOSPC;

    evtimer_add(run->copy_deadline, &(struct timeval){ .tv_sec = DEADLINE_SECONDS });
    return start_recorder(run, RECORDER_SNAPSHOT, spec, &run->copier);
}
