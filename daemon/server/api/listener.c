/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/api/listener.h"

#include <libgen.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/varlink/address.h"
#include "daemon/server/api/dispatch.h"

/* A client that connects without pause must not hold up the loop. */
#define ACCEPTS_AT_ONCE 128

static int remove_stale_socket(const struct sockaddr_un *address, Error *error)
{
    const char *path = address->sun_path;
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket", path);

    _cleanup_close_ int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ||
        errno != ECONNREFUSED)
        return error_set(error, -EADDRINUSE, "another program is listening on %s", path);
    return unlink(path) < 0 ? error_set_errno(error, "cannot replace %s: %m", path) : 0;
}

static int bind_socket(const char *path, Error *error)
{
    _cleanup_free_ char *copy = must_strdup(path);
    struct sockaddr_un address;

    int r = unix_address(path, &address) ?: make_directories(dirname(copy), 0755);
    if (r < 0)
        return error_set(error, r, "cannot listen on %s: %m", path);

    r = remove_stale_socket(&address, error);
    if (r < 0)
        return r;

    /* Any local user may connect. A chmod afterwards could be led through a link. */
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0111);
    r = fd < 0 ? -1 : bind(fd, (const struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (r < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set_errno(error, "cannot listen on %s: %m", path);
    return TAKE_FD(fd);
}

static void end_pause(int fd, short what, void *userdata)
{
    const Listener *listener = userdata;

    event_add(listener->acceptor, NULL);
}

static void accept_clients(int socket, short what, void *userdata)
{
    const Listener *listener = userdata;

    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connection_accept(listener->server, &method_dispatcher, fd);
            continue;
        }

        /* Out of descriptors, most likely. The client stays in the queue, and would spin the loop.
         */
        if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            log_warning("cannot accept a connection: %m");
            event_del(listener->acceptor);
            evtimer_add(listener->pause, &(struct timeval){ .tv_sec = 1 });
        }
        return;
    }
}

int listener_open(Listener *listener, Server *server, int passed_fd, const char *path, Error *error)
{
    int fd = passed_fd >= 0 ? passed_fd : bind_socket(path, error);
    if (fd < 0)
        return fd;

    evutil_make_socket_nonblocking(fd);
    *listener = (Listener){
        .server = server,
        .acceptor =
            MUST(event_new(server->base, fd, EV_READ | EV_PERSIST, accept_clients, listener)),
        .pause = MUST(evtimer_new(server->base, end_pause, listener)),
        .path = passed_fd >= 0 ? NULL : path,
    };
    event_add(listener->acceptor, NULL);
    return 0;
}

void listener_close(Listener *listener)
{
    if (listener->path)
        unlink(listener->path);
    if (listener->acceptor) {
        int fd = event_get_fd(listener->acceptor);

        event_free(listener->acceptor);
        close(fd);
        event_free(listener->pause);
    }
    *listener = (Listener){};
}
