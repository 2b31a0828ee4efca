/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tests/unit/simulation.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/message.h"
#include "common/varlink/protocol.h"
#include "tests/unit/unit.h"

/* 2027-01-15 */
#define FIRST_WALL_USEC (UINT64_C(1800000000) * USEC_PER_SEC)

Server server;
char disk_log[256];

static uint64_t wall_usec = FIRST_WALL_USEC, boot_usec = 100 * DAYS;
static VECTOR(Helper *) helpers;
static char *directory;
static bool is_running;
static uid_t next_peer;
static json_object *last_reply;

/* libevent calls this too. */
int clock_gettime(clockid_t clock, struct timespec *ret)
{
    uint64_t usec = clock == CLOCK_REALTIME ? wall_usec : boot_usec;

    *ret = (struct timespec){ (time_t)(usec / USEC_PER_SEC),
                              (long)(usec % USEC_PER_SEC * NSEC_PER_USEC) };
    return 0;
}

static void log_to_disk(const char *word)
{
    size_t used = strlen(disk_log);

    snprintf(disk_log + used, sizeof disk_log - used, "%s ", word);
}

int __real_renameat(int from_fd, const char *from, int to_fd, const char *to);
int __wrap_renameat(int from_fd, const char *from, int to_fd, const char *to);
int __wrap_fsync(int fd);
int __wrap_fchownat(int fd, const char *path, uid_t uid, gid_t gid, int flags);
int __wrap_peer_identify(int socket, Peer *ret);
bool __wrap_symbol_cache_refresh(SymbolCache *cache);

int __wrap_renameat(int from_fd, const char *from, int to_fd, const char *to)
{
    log_to_disk("rename");
    return __real_renameat(from_fd, from, to_fd, to);
}

int __wrap_fsync(int fd)
{
    struct stat status;

    log_to_disk(fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) ? "directory" : "file");
    return 0;
}

int __wrap_fchownat(int fd, const char *path, uid_t uid, gid_t gid, int flags)
{
    return 0;
}

/* Its pid is unknown, so that no recording is held for a living client. */
int __wrap_peer_identify(int socket, Peer *ret)
{
    *ret = (Peer){ .uid = next_peer, .gid = next_peer };
    return 0;
}

bool __wrap_symbol_cache_refresh(SymbolCache *cache)
{
    return false;
}

int helper_open_program(const char *name, Error *error)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int helper_start(struct event_base *base, const HelperSpec *spec, Helper **ret)
{
    *ret = NEW(Helper);
    (*ret)->spec = *spec;
    VECTOR_PUSH(&helpers, *ret);
    return socketpair(AF_UNIX, SOCK_SEQPACKET, 0, (*ret)->sockets);
}

int helper_spawn(const HelperSpec *spec, pid_t *ret_pid)
{
    return -ENOSYS;
}

int helper_send(Helper *helper, const void *message, size_t size, int pass_fd)
{
    if (helper && size == sizeof(SamplerCommand))
        memcpy(&helper->last_command, message, size);
    return helper ? 0 : -EPIPE;
}

void helper_hang_up(Helper *helper)
{
    if (helper)
        helper->was_hung_up = true;
}

void helper_kill(Helper *helper)
{
    if (helper)
        helper->was_killed = true;
}

void helper_drop(Helper *helper)
{
    helper_kill(helper);
}

uint64_t helper_private_bytes(const Helper *helper)
{
    return 0;
}

uint64_t helper_cpu_nsec(const Helper *helper)
{
    return helper ? helper->cpu_nsec : 0;
}

void helpers_done(void)
{
    VECTOR_FOREACH(helper, &helpers) {
        closep(&(*helper)->sockets[0]);
        closep(&(*helper)->sockets[1]);
        free(*helper);
    }
    vector_free(&helpers);
}

const char *store_path(void)
{
    if (!directory) {
        directory = must_asprintf("%s/profd-simulation-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        assert_non_null(mkdtemp(directory));
    }
    return directory;
}

void start_server(const char *settings)
{
    _cleanup_free_ char *text = must_asprintf("keep_free = 0\nlog_level = error\n%s", settings);
    Config config;
    Error error;

    if (config_parse("settings", text, strlen(text), &config, &error) < 0 ||
        server_init(&server, &config, store_path(), -1, &(CollectorLink){ .socket = -1 }, &error) <
            0)
        fail_msg("%s", error.message);

    signal(SIGPIPE, SIG_IGN);
    server.subuids.path = "/dev/null";
    is_running = true;
    run_loop();
}

void stop_server(void)
{
    if (TAKE_VALUE(is_running, false)) {
        connections_close_all(&server);
        server_done(&server);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

int end_simulation(void **state)
{
    _cleanup_free_ char *path = TAKE_PTR(directory);

    stop_server();
    json_object_put(TAKE_PTR(last_reply));
    wall_usec = FIRST_WALL_USEC;
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void run_loop(void)
{
    event_base_loop(server.base, EVLOOP_NONBLOCK);
}

void pass_time(uint64_t usec)
{
    wall_usec += usec;
    boot_usec += usec;
    if (is_running)
        run_loop();
}

void step_wall_clock(int64_t usec)
{
    wall_usec += (uint64_t)usec;
}

void reboot_machine(uint64_t downtime_usec, uint64_t uptime_usec)
{
    stop_server();
    wall_usec += downtime_usec;
    boot_usec = uptime_usec;
}

int connect_as(uid_t uid)
{
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    next_peer = uid;
    connection_accept(&server, &method_dispatcher, pair[0]);
    return pair[1];
}

void send_call(int client, const char *method, const char *parameters)
{
    _cleanup_free_ char *text = must_asprintf(
        "{\"method\": \"" PROFD_INTERFACE ".%s\", \"parameters\": {%s}}", method, parameters);

    assert_int_equal(write_all(client, text, strlen(text) + 1), 0);
}

json_object *take_reply(int client)
{
    static char text[256 * KIB];
    ssize_t size = read(client, text, sizeof text - 1);

    text[MAX(size, 0)] = '\0';
    json_object_put(last_reply);
    last_reply = json_tokener_parse(text);
    return last_reply;
}

const char *call_as(uid_t uid, const char *method, const char *parameters, ...)
{
    _cleanup_close_ int client = connect_as(uid);
    char text[1024];
    va_list arguments;

    va_start(arguments, parameters);
    vsnprintf(text, sizeof text, parameters, arguments);
    va_end(arguments);

    send_call(client, method, text);
    run_loop();
    assert_non_null(take_reply(client));
    return strrchr(json_get_text(last_reply, "error", "."), '.') + 1;
}

json_object *replied_recording(void)
{
    return json_get(json_get(last_reply, "parameters", json_type_object), "recording",
                    json_type_object);
}

void say(Helper *helper, const void *message, size_t size)
{
    assert_int_equal(message_send(helper->sockets[1], message, size, -1), 0);
    helper->spec.on_message(helper->sockets[0], helper->spec.userdata);
    run_loop();
}

void exit_helper(Helper *helper, bool succeeded)
{
    helper->spec.on_exit(succeeded, helper->spec.userdata);
    run_loop();
}

Run *request_run(uid_t uid, int *ret_client)
{
    const Run *before = LIST_FIRST(&server.supervisor.runs);

    *ret_client = connect_as(uid);
    send_call(*ret_client, "Start", "\"pid\": 1234, \"events\": \"cpu-clock\"");
    run_loop();
    return LIST_FIRST(&server.supervisor.runs) == before ? NULL
                                                         : LIST_FIRST(&server.supervisor.runs);
}

void attach_sampler(Run *run)
{
    static SamplerReport report;
    uint64_t now = monotonic_nsec(), start = MAX(now, run->job->sampler.begin_nsec);

    report = (SamplerReport){ .type = SAMPLER_ATTACHED,
                              .pid = run->job->sampler.pid,
                              .plan = run->job->plan,
                              .start_nsec = start,
                              .started_usec = wall_usec + (start - now) / NSEC_PER_USEC };
    say(run->sampler, &report, sizeof report);
}

void start_sampler(Run *run)
{
    static const SamplerReport report = { .type = SAMPLER_STARTED };

    say(run->sampler, &report, sizeof report);
}

void write_store_file(uint64_t id, const char *name, uint64_t bytes)
{
    _cleanup_free_ char *path = must_asprintf("%s/recordings/%" PRIu64 "/%s", directory, id, name);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT, 0600);

    assert_int_equal(ftruncate(fd, (off_t)bytes), 0);
}

void commit_file(Run *run, uint64_t bytes)
{
    write_store_file(run->info.id, RECORDING_FILE_NAME, bytes);
    say(run->recorder, &(RecorderReport){ .bytes = bytes }, sizeof(RecorderReport));
}

void close_file(Run *run, RecordingState state)
{
    uint64_t now = monotonic_nsec(), length = now - MIN(now, run->job->recorder.start_nsec);
    RecorderReport report = { state,
                              .ended_usec = run->info.started_usec + length / NSEC_PER_USEC };

    if (run->sampler)
        exit_helper(run->sampler, true);
    say(run->recorder, &report, sizeof report);
    exit_helper(run->recorder, true);
}

Run *begin_recording(uid_t uid, uint64_t bytes)
{
    _cleanup_close_ int client = -1;
    Run *run = request_run(uid, &client);

    assert_non_null(run);
    attach_sampler(run);
    start_sampler(run);
    commit_file(run, bytes);
    return run;
}

uint64_t make_recording(uid_t uid, uint64_t bytes)
{
    Run *run = begin_recording(uid, bytes);
    uint64_t id = run->info.id;

    pass_time(USEC_PER_SEC);
    close_file(run, RECORDING_DONE);
    pass_time(1);
    return id;
}

const char *stored_ids(void)
{
    _cleanup_vector_ RecordingIds ids = {};
    static char text[1024];
    char *end = text;

    assert_int_equal(catalog_all_ids(server.store.catalog, &ids), 0);
    *end = '\0';
    for (uint64_t id = 1; id < 200; id++)
        VECTOR_FOREACH(stored, &ids)
            if (*stored == id)
                end += sprintf(end, "%s%" PRIu64, end > text ? " " : "", id);
    return text;
}
