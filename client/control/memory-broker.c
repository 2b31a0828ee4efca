/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/memory-broker.h"

#include <fnmatch.h>
#include <libgen.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "client/control/remote.h"
#include "client/util/format.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/process.h"

#define DEPTH_MAX 1024

typedef struct MemoryBroker {
    int socket;
    pid_t ancestor; /* only this process and its descendants are opened; zero for no such check */
} MemoryBroker;

static bool descends_from(pid_t pid, pid_t ancestor)
{
    for (int depth = 0; pid > 1 && pid != ancestor && depth < DEPTH_MAX; depth++) {
        _cleanup_(task_status_done) TaskStatus status = {};

        pid = task_status_read((uint32_t)pid, &status) < 0 ? 0 : (pid_t)status.parent;
    }
    return pid == ancestor;
}

/* The emulator runs the target's code, so it gets no more than it needs of our rights. */
static int reopen(const MemoryBroker *broker, int path_fd)
{
    _cleanup_free_ char *link = must_asprintf("/proc/self/fd/%d", path_fd);
    char path[PATH_MAX] = "";
    struct statfs system;

    if (fstatfs(path_fd, &system) < 0 || system.f_type != PROC_SUPER_MAGIC ||
        readlink(link, path, sizeof path - 1) < 0 ||
        fnmatch("*/[0-9]*/task/[0-9]*/mem", path, 0) != 0)
        return -1;

    pid_t pid = (pid_t)strtol(basename(dirname(dirname(dirname(path)))), NULL, 10);
    return !broker->ancestor || descends_from(pid, broker->ancestor)
               ? open(link, O_RDONLY | O_CLOEXEC)
               : -1;
}

static void *serve(void *userdata)
{
    _cleanup_free_ MemoryBroker *broker = userdata;
    _cleanup_close_ int socket = broker->socket;

    for (int r = message_send(socket, "", 1, -1); r == 0;) {
        _cleanup_close_ int path_fd = -1, fd = -1;
        uint8_t request;

        TEMP_FAILURE_RETRY(poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1));
        if (message_receive(socket, &request, 1, &path_fd) <= 0)
            break;
        fd = reopen(broker, path_fd);
        r = message_send(socket, &request, 1, fd);
    }
    return NULL;
}

/* Signals are the main thread's business. */
static int start_thread(MemoryBroker *broker)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int r = -pthread_create(&thread, &attributes, serve, broker);
    pthread_attr_destroy(&attributes);
    return r;
}

int memory_broker_start(const char *socket, uint64_t recording, pid_t pid, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(socket);
    _cleanup_free_ char *path = must_asprintf("/proc/%d/mem", pid);
    _cleanup_close_ int probe = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_json_ json_object *reply = NULL;

    if (probe < 0 && (errno == EACCES || errno == EPERM) &&
        read_integer_file("/proc/sys/kernel/yama/ptrace_scope", 0) > 0)
        return error_set(error, -EACCES,
                         "emulated branch stacks need to read the memory of process %d, which "
                         "kernel.yama.ptrace_scope forbids; at 1, run the program under 'profctl "
                         "record -b'; at 2 or 3, ask an administrator to lower it",
                         pid);

    int r = remote_send_id(&remote, "Lend", format_id(recording).text, "upgrade", error)
                ?: remote_receive(&remote, &reply, error);
    if (r < 0)
        return r;

    /* For other users the kernel's check is enough. The emulator's pids are ours only if we can see
     * profd's. */
    struct ucred peer = {};
    getsockopt(remote.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });

    _cleanup_free_ MemoryBroker *broker = NEW(MemoryBroker);
    *broker = (MemoryBroker){ remote.fd, geteuid() == 0 && peer.pid > 0 ? pid : 0 };
    r = start_thread(broker);
    if (r < 0)
        return error_set(error, r, "cannot start a thread: %m");
    remote.fd = -1;
    TAKE_PTR(broker);
    return 0;
}
