/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd: takes requests, and supervises a sampler and a recorder for each recording. */
#include <getopt.h>
#include <signal.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/connection.h"
#include "daemon/server/api/listener.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/base/confine.h"
#include "daemon/server/base/resolver.h"

#define EXIT_USAGE 2

typedef struct Arguments {
    const char *socket, *state, *config;
    bool only_checks;
} Arguments;

static const char usage[] =
    "Usage: profd [--socket PATH] [--state-dir DIR] [--config FILE]\n"
    "       profd --check-config [--config FILE]\n"
    "\n"
    "Records profiles for unprivileged users, who ask with profctl. Runs as root, in the\n"
    "foreground, until SIGTERM. SIGHUP makes it read its settings again.\n"
    "\n"
    "  --socket PATH    listen here (" DEFAULT_SOCKET_PATH ")\n"
    "  --state-dir DIR  keep recordings here (" STATE_DIR ")\n"
    "  --config FILE    read these settings (" CONFIG_FILE ")\n"
    "  --check-config   name the first mistake in the settings, and exit\n"
    "  --version        print the version\n"
    "\n"
    "Example:\n"
    "  sudo profd --socket /tmp/profd.sock --state-dir /tmp/profd-state\n";

/* Returns the exit status if there is nothing more to do, or else -1. */
static int parse_arguments(int argc, char **argv, Arguments *arguments)
{
    static const struct option options[] = {
        { "socket", required_argument, NULL, 's' },
        { "state-dir", required_argument, NULL, 'd' },
        { "config", required_argument, NULL, 'c' },
        { "version", no_argument, NULL, 'V' },
        { "help", no_argument, NULL, 'h' },
        { "check-config", no_argument, NULL, 'k' },
        {},
    };

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) >= 0;) {
        if (option == 's') {
            arguments->socket = optarg;
        } else if (option == 'd') {
            arguments->state = optarg;
        } else if (option == 'c') {
            arguments->config = optarg;
        } else if (option == 'k') {
            arguments->only_checks = true;
        } else if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "profd " PACKAGE_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        } else {
            log_error("%s '%s'; see 'profd --help'",
                      option == ':' ? "a value is missing after" : "unknown option",
                      argv[optind - 1]);
            return EXIT_USAGE;
        }
    }
    if (arguments->only_checks && !arguments->config && optind < argc)
        arguments->config = argv[optind++];
    if (optind < argc) {
        log_error("unexpected argument '%s'; see 'profd --help'", argv[optind]);
        return EXIT_USAGE;
    }
    return -1;
}

static void prepare_process(void)
{
    audit_init();
    umask(0022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* Nothing that we were handed may reach a helper. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);

    raise_open_file_limit();
}

static int take_passed_socket(int *ret, Error *error)
{
    int n = sd_listen_fds(true);

    if (n > 1 || (n == 1 && sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0))
        return error_set(error, -EINVAL, "the socket unit must pass one Unix stream socket");
    *ret = n == 1 ? SD_LISTEN_FDS_START : -1;
    return 0;
}

static const char *config_path(const Arguments *arguments)
{
    return arguments->config ?: CONFIG_FILE;
}

typedef struct Daemon {
    const Arguments *arguments;
    Server server;
    Listener listener;
    Lookup *reload; /* while the settings are read again */
} Daemon;

static void terminate(int number, short what, void *userdata)
{
    Daemon *daemon = userdata;

    if (!daemon->server.supervisor.is_stopping) {
        sd_notify(false, "STOPPING=1");
        listener_close(&daemon->listener);
        server_stop(&daemon->server);
    }
}

static void apply_settings(const LookupResult *result, void *userdata)
{
    Daemon *daemon = userdata;

    daemon->reload = NULL;
    if (result->code < 0) {
        log_error("%s; the settings stay as they were", result->error.message);
        return;
    }

    server_reconfigure(&daemon->server, &result->config);
    log_info("the settings have been read again");
}

static void reload(int number, short what, void *userdata)
{
    Daemon *daemon = userdata;

    lookup_cancel(daemon->reload);
    daemon->reload =
        lookup_start(&daemon->server.resolver, LOOKUP_SETTINGS, "", apply_settings, daemon);
}

static void feed_watchdog(int fd, short what, void *userdata)
{
    sd_notify(false, "WATCHDOG=1");
}

DEFINE_CLEANUP(struct event *, event_free)

static int serve(Daemon *daemon, int passed_fd, Error *error)
{
    struct event_base *base = daemon->server.base;
    _cleanup_(event_freep) struct event *term =
        MUST(evsignal_new(base, SIGTERM, terminate, daemon));
    _cleanup_(event_freep) struct event *interrupt =
        MUST(evsignal_new(base, SIGINT, terminate, daemon));
    _cleanup_(event_freep) struct event *hangup = MUST(evsignal_new(base, SIGHUP, reload, daemon));
    _cleanup_(event_freep) struct event *watchdog =
        MUST(event_new(base, -1, EV_PERSIST, feed_watchdog, NULL));
    uint64_t usec;

    evsignal_add(term, NULL);
    evsignal_add(interrupt, NULL);
    evsignal_add(hangup, NULL);
    if (sd_watchdog_enabled(false, &usec) > 0)
        timer_set(watchdog, usec / 3);

    int r = listener_open(&daemon->listener, &daemon->server, passed_fd, daemon->arguments->socket,
                          error);
    if (r < 0)
        return r;

    log_info("listening on %s", passed_fd >= 0 ? "systemd's socket" : daemon->arguments->socket);
    sd_notify(false, "READY=1");
    r = event_base_dispatch(base) < 0 ? error_set_errno(error, "the loop failed: %m") : 0;
    lookup_cancel(TAKE_PTR(daemon->reload));
    listener_close(&daemon->listener);
    return r;
}

static int check_config(const Arguments *arguments, Error *error)
{
    const char *path = config_path(arguments);
    Config config;

    int r = config_load(path, arguments->config, &config, error);
    if (r < 0)
        return r;

    log_info("%s %s", path,
             access(path, F_OK) == 0 ? "has no mistakes" : "is absent, so the defaults apply");
    return 0;
}

static int run(const Arguments *arguments, Error *error)
{
    static Daemon daemon;
    bool keeps_sys_admin = false;
    int passed_fd = -1;
    CollectorLink collector;
    Config config;

    if (geteuid() != 0)
        return error_set(error, -EPERM,
                         "profd must run as root; profctl is the one that needs no privileges");

    /* The resolver must inherit neither the seccomp filter nor an NSS module's connections. */
    _cleanup_close_ int resolver_fd = resolver_start(config_path(arguments), arguments->config);
    if (resolver_fd < 0)
        return error_set(error, resolver_fd, "cannot start the resolver: %m");

    int r = config_load(config_path(arguments), arguments->config, &config, error)
                ?: take_passed_socket(&passed_fd, error);
    if (r < 0)
        return r;

    /* The collector alone may call bpf(), so it must not inherit the filter either. */
    log_set_level(config.log_level);
    collector_start(&collector);
    r = confine_daemon(&keeps_sys_admin, error);
    if (r < 0)
        return r;

    daemon.arguments = arguments;
    r = server_init(&daemon.server, &config, arguments->state, TAKE_FD(resolver_fd), &collector,
                    error);
    daemon.server.keeps_sys_admin = keeps_sys_admin;
    r = r ?: serve(&daemon, passed_fd, error);
    connections_close_all(&daemon.server);
    server_done(&daemon.server);
    return r;
}

int main(int argc, char **argv)
{
    Arguments arguments = { .socket = DEFAULT_SOCKET_PATH, .state = STATE_DIR };
    Error error;

    reserve_standard_descriptors();
    int status = parse_arguments(argc, argv, &arguments);
    if (status >= 0)
        return status;

    prepare_process();
    int r = arguments.only_checks ? check_config(&arguments, &error) : run(&arguments, &error);
    if (r < 0) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
