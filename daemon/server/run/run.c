/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/run.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/varlink/protocol.h"
#include "daemon/server/base/audit.h"

/* How long starting or closing may take. A hung file system can stall either for good. */
#define DEADLINE_SECONDS 60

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

Run *run_new(Supervisor *supervisor, Request *request)
{
    Run *run = NEW(Run);

    *run = (Run){
        .info = request->info,
        .use.time = monotonic_nsec(),
        .snapshot_fd = NO_SNAPSHOT,
        .supervisor = supervisor,
        .account = account_get(&supervisor->accounts, catalog_account_of(&request->info)),
        .ring_bytes = request->ring_bytes,
        .begin_usec = request->begin_usec,
        .job = TAKE_PTR(request->job),
        .cgroup_fd = TAKE_FD(request->cgroup_fd),
        .arena_fd = -1,
        .stream_fd = -1,
        .runtimes_fd = -1,
        .emulated_fd = -1,
        .deadline = MUST(evtimer_new(supervisor->base, miss_deadline, run)),
        .copy_deadline = MUST(evtimer_new(supervisor->base, miss_copy_deadline, run)),
    };
    request->info = (RecordingInfo){};
    run->sampler_ring_bytes = collector_first_ring_bytes(&run->job->plan);
    run->job->log_level = log_get_level();
    run->account->running++;
    run->account->ring_bytes += run->ring_bytes;
    LIST_INSERT_HEAD(&supervisor->runs, run, link);
    set_deadline(run);
    supervisor_notify(supervisor, run, RUN_WAS_ADDED);
    return run;
}

void run_free(Run *run)
{
    Supervisor *supervisor = run->supervisor;

    helper_drop(run->sampler);
    helper_drop(run->recorder);
    helper_drop(run->emulator);
    helper_drop(run->opener);
    helper_drop(run->copier);
    waiters_wake(&run->watchers, NULL);

    run->account->running--;
    run->account->ring_bytes -= run->ring_bytes;
    account_release(&supervisor->accounts, run->account);
    map_remove(&supervisor->runs_by_id, run->info.id);
    LIST_REMOVE(run, link);
    supervisor_notify(supervisor, run, RUN_WAS_REMOVED);

    event_free(run->deadline);
    event_free(run->copy_deadline);
    closep(&run->arena_fd);
    closep(&run->stream_fd);
    closep(&run->runtimes_fd);
    closep(&run->emulated_fd);
    closep(&run->cgroup_fd);
    vector_free(&run->counts);
    vector_free(&run->next_counts);
    info_done(&run->info);
    free(run->job);
    free(run);
}

void run_enter_phase(Run *run, RunPhase phase)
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
    supervisor_notify(run->supervisor, run, RUN_CHANGED_PHASE);
}

static void end(Run *run, RunPhase phase)
{
    run_enter_phase(run, phase);

    run_free(run);
}

void run_fail_to_start(Run *run, const char *helper)
{
    if (run->failure == 0)
        run->failure =
            error_set(&run->error, PROTOCOL_FAILED,
                      "the %s ended before the recording began; profd's log says why", helper);
    if (run->info.id)
        store_delete(run->supervisor->store, run->info.id);
    end(run, RUN_FAILED);
}

static void remove_snapshot(const Run *run)
{
    store_remove_file(run->supervisor->store, run->info.id, SNAPSHOT_NAME);
    store_remove_file(run->supervisor->store, run->info.id, SNAPSHOT_NAME "-journal");
}

static void finish(Run *run)
{
    Store *store = run->supervisor->store;
    RecordingInfo *info = &run->info;

    helper_drop(TAKE_PTR(run->copier));
    remove_snapshot(run);

    info->state = run->final_state != RECORDING_RUNNING ? run->final_state : RECORDING_INTERRUPTED;
    info->state = run->state_at_limit ?: info->state;
    info->is_paused = false;
    info->ended_usec = MAX(info->started_usec, info->ended_usec);
    info->bytes = store_recording_bytes(store, info->id);

    int r = store_save(store, info);
    if (r < 0)
        log_error("cannot note the end of recording %" PRIu64 ": %s", info->id, strerror(-r));
    if (!info->is_always_on || info->state != RECORDING_DONE)
        audit(AUDIT_ENDED, info, "recording %" PRIu64 " is %s; samples: %" PRIu64, info->id,
              recording_state_name(info->state), info->totals.samples);
    run->supervisor->statistics.ended[info->state]++;
    run->supervisor->statistics.samples += info->totals.samples;
    run->supervisor->statistics.lost += totals_lost(&info->totals);
    end(run, RUN_ENDED);
}

/* Fills in the rest of SPEC. */
static int start_recorder(Run *run, RecorderTask task, HelperSpec spec, Helper **ret)
{
    _cleanup_close_ int directory = store_open_directory(run->supervisor->store, run->info.id);
    if (directory < 0)
        return directory;

    run->job->recorder.task = task;
    spec.name = "profd-recorder";
    spec.program_fd = run->supervisor->recorder_program;
    spec.job = run->job;
    spec.directory_fd = directory;
    spec.userdata = run;
    return helper_start(run->supervisor->base, &spec, ret);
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

/* A recorder runs as the owner and reads their binaries. Only its statistics are trusted. */
static int on_recorder_message(int socket, void *userdata)
{
    Run *run = userdata;
    RecorderReport report;

    int r = message_receive(socket, &report, sizeof report, NULL);
    if (r <= 0 || report.state > RECORDING_TRUNCATED || run->failure < 0)
        return r;

    run->info.totals = report.totals;
    run->committed_bytes = MIN(report.bytes, run->job->recorder.size_limit);
    run->never_began = report.never_began && run->is_recovering;
    if (report.state != RECORDING_RUNNING) {
        run->final_state = (RecordingState)report.state;
        run->info.ended_usec = MIN(report.ended_usec, latest_possible_end(run));
    } else if (run->phase == RUN_STARTING) {
        log_start(&run->info);
        run_enter_phase(run, RUN_RECORDING);
        if (!run->sampler || run->stop_is_wanted)
            run_stop(run);
    } else {
        supervisor_notify(run->supervisor, run, RUN_COMMITTED);
    }
    return r;
}

static void on_recorder_exit(bool succeeded, void *userdata);

static void close_abandoned_file(Run *run)
{
    HelperSpec spec = { .on_message = on_recorder_message, .on_exit = on_recorder_exit };

    run->is_recovering = true;
    if (store_release_reserve(run->supervisor->store))
        run->state_at_limit = RECORDING_TRUNCATED;
    helper_drop(TAKE_PTR(run->sampler));
    run_enter_phase(run, RUN_CLOSING);
    if (start_recorder(run, RECORDER_RECOVER, spec, &run->recorder) < 0)
        finish(run);
}

static void on_recorder_exit(bool succeeded, void *userdata)
{
    Run *run = userdata;

    run->recorder = NULL;
    if (run->phase == RUN_STARTING || run->never_began || run->failure < 0)
        run_fail_to_start(run, "recorder");
    else if (run->final_state == RECORDING_RUNNING && !run->is_recovering)
        close_abandoned_file(run);
    else
        finish(run);
}

int run_start_recorder(Run *run, HelperSpec spec)
{
    spec.on_message = on_recorder_message;
    spec.on_exit = on_recorder_exit;
    return start_recorder(run, RECORDER_RECORD, spec, &run->recorder);
}

void run_recover(Supervisor *supervisor, RecordingInfo *info)
{
    Request request = { NEW(Job), *info, .cgroup_fd = -1 };

    request.job->uid = (uid_t)info->owner;
    request.job->gid = GID_NOBODY;
    store_find_writer(supervisor->store, info->id, &request.job->uid);

    Run *run = run_new(supervisor, &request);
    map_put_pointer(&supervisor->runs_by_id, run->info.id, run);
    close_abandoned_file(run);
}

void run_stop(Run *run)
{
    run->stop_is_wanted = true;
    if (run->phase == RUN_RECORDING) {
        helper_send(run->sampler, &(SamplerCommand){ .type = SAMPLER_STOP }, sizeof(SamplerCommand),
                    -1);
        run_enter_phase(run, RUN_CLOSING);
    }
}

int run_set_paused(Run *run, bool is_paused)
{
    SamplerCommand command = { .type = is_paused ? SAMPLER_PAUSE : SAMPLER_RESUME };

    int r = helper_send(run->sampler, &command, sizeof command, -1);
    if (r < 0)
        return r;

    run->n_pause_commands++;
    return 0;
}

void run_cancel(Run *run)
{
    if (run->failure == 0)
        run->failure = error_set(&run->error, PROTOCOL_FAILED, "the caller has gone");
    helper_kill(run->sampler);
    helper_kill(run->recorder);
}

uint64_t run_stored_bytes(const Run *run)
{
    return MAX(store_recording_bytes(run->supervisor->store, run->info.id), run->committed_bytes);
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
                    sizeof(SamplerCommand), run->supervisor->symbols.fd);
}

void runs_refresh_symbols(Supervisor *supervisor)
{
    Run *run;

    if (symbol_cache_refresh(&supervisor->symbols))
        LIST_FOREACH(run, &supervisor->runs, link)
            run_send_symbols(run);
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
    Store *store = run->supervisor->store;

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
    const Supervisor *supervisor = run->supervisor;

    if (run->copier)
        return 0;

    /* A copy stays on the disk until its clients have read it. */
    if (store_free_bytes(supervisor->store) <
        supervisor->config->keep_free + store_recording_bytes(supervisor->store, run->info.id))
        return -ENOSPC;

    evtimer_add(run->copy_deadline, &(struct timeval){ .tv_sec = DEADLINE_SECONDS });
    return start_recorder(run, RECORDER_SNAPSHOT, spec, &run->copier);
}
