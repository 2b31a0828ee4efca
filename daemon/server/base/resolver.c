/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/resolver.h"

#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/message.h"
#include "daemon/server/base/unit.h"
#include "daemon/shared/control.h"
#include "daemon/shared/sandbox.h"

static int find_user(const char *name, LookupResult *result)
{
    errno = 0;
    const struct passwd *user = getpwnam(name);
    if (!user)
        return error_set(&result->error, errno ? -errno : -ENOENT, "cannot look up the user %s: %m",
                         name);

    result->uid = user->pw_uid;
    return 0;
}

static int find_unit(const char *name, LookupResult *result)
{
    _cleanup_free_ char *cgroup = NULL;

    int r = unit_find_cgroup(name, &cgroup, &result->error);
    if (r < 0)
        return r;

    snprintf(result->cgroup, sizeof result->cgroup, "%s", cgroup);
    return 0;
}

static _Noreturn void answer(const LookupRequest *request, int socket, const char *config_path,
                             bool is_required)
{
    static LookupResult result;

    close(FD_CONTROL);
    signal(SIGCHLD, SIG_DFL);
    alarm(LOOKUP_SECONDS + 1);

    if (request->kind == LOOKUP_SETTINGS)
        result.code = config_load(config_path, is_required, &result.config, &result.error);
    else if (request->kind == LOOKUP_USER)
        result.code = find_user(request->name, &result);
    else
        result.code = find_unit(request->name, &result);

    message_send(socket, &result, sizeof result, -1);
    _exit(EXIT_SUCCESS);
}

/* Each request gets a process of its own, so one that hangs holds up no other. */
static _Noreturn void serve(const char *config_path, bool is_required)
{
    for (;;) {
        _cleanup_close_ int socket = -1;
        LookupRequest request;

        if (message_await(FD_CONTROL, &request, sizeof request, &socket) <= 0)
            _exit(EXIT_SUCCESS);

        request.name[sizeof request.name - 1] = '\0';
        if (fork() == 0)
            answer(&request, socket, config_path, is_required);
    }
}

int resolver_start(const char *config_path, bool is_required)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int ours = pair[0], theirs = pair[1];
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? negative_errno() : TAKE_FD(ours);

    prctl(PR_SET_NAME, "profd-resolver");
    log_set_sink(NULL);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    dup2(theirs, FD_CONTROL);
    closefrom(FD_CONTROL + 1);

    int r = sandbox_enter_resolver();
    if (r < 0) {
        log_error("the resolver cannot drop its capabilities: %s", strerror(-r));
        _exit(EXIT_FAILURE);
    }
    serve(config_path, is_required);
}
