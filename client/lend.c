#include "client/lend.h"

#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/vfs.h>

#include "client/remote.h"
#include "client/wording.h"
#include "common/base/io.h"
#include "common/base/message.h"

static int reopen(int path_fd)
{
    _cleanup_free_ char *link = must_asprintf("/proc/self/fd/%d", path_fd);
    struct statfs system;

    return fstatfs(path_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC
               ? open(link, O_RDONLY | O_CLOEXEC)
               : -1;
}

static void *serve(void *userdata)
{
    _cleanup_close_ int socket = (int)(intptr_t)userdata;

    for (int r = message_send(socket, "", 1, -1); r == 0;) {
        _cleanup_close_ int path_fd = -1, fd = -1;
        uint8_t request;

        TEMP_FAILURE_RETRY(poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1));
        if (message_receive(socket, &request, 1, &path_fd) <= 0)
            break;
        fd = reopen(path_fd);
        r = message_send(socket, &request, 1, fd);
    }
    return NULL;
}

/* Signals are the main thread's business. */
static int start_thread(int socket)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int r = -pthread_create(&thread, &attributes, serve, (void *)(intptr_t)socket);
    pthread_attr_destroy(&attributes);
    return r;
}

int lend_memory(const char *socket, uint64_t recording, pid_t pid, Error *error)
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

    r = start_thread(remote.fd);
    if (r < 0)
        return error_set(error, r, "cannot start a thread: %m");
    remote.fd = -1;
    return 0;
}
