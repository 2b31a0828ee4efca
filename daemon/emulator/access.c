/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/emulator/access.h"

#include <poll.h>
#include <pthread.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/message.h"

#define OPEN_FILES_MAX 64
#define BROKER_TIMEOUT_MSEC 1000

static struct {
    pthread_mutex_t mutex;
    int fd;
    uint8_t request; /* the answer repeats this number, so that a late answer is recognized */
} broker = { PTHREAD_MUTEX_INITIALIZER, -1, 0 };

static int await_byte(int socket, uint8_t *ret, int *ret_fd)
{
    if (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, BROKER_TIMEOUT_MSEC) <= 0)
        return -ETIMEDOUT;
    return message_receive(socket, ret, 1, ret_fd) > 0 ? 0 : -ECONNRESET;
}

/* The client says when it has read the reply: reading ahead would drop our first descriptor. */
void access_accept_broker(int connection)
{
    static const char reply[] = "{\"parameters\":{}}";
    _cleanup_close_ int fd = connection;
    uint8_t ready;

    pthread_mutex_lock(&broker.mutex);
    if (message_send(fd, reply, sizeof reply, -1) == 0 && await_byte(fd, &ready, NULL) == 0) {
        closep(&broker.fd);
        broker.fd = TAKE_FD(fd);
    }
    pthread_mutex_unlock(&broker.mutex);
}

static int ask_broker(int path_fd)
{
    int r = broker.fd < 0 ? -EACCES
                          : message_send(broker.fd, &(uint8_t){ ++broker.request }, 1, path_fd);

    while (r == 0) {
        _cleanup_close_ int fd = -1;
        uint8_t answered;

        r = await_byte(broker.fd, &answered, &fd);
        if (r == 0 && answered == broker.request)
            return fd < 0 ? -EACCES : TAKE_FD(fd);
    }
    return -EACCES;
}

/* Asks the broker for a thread's file, since the main thread may have exited. */
static int open_through_broker(uint32_t pid, uint32_t tid)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/task/%u/mem", pid, tid);

    _cleanup_close_ int path_fd = open(path, O_PATH | O_CLOEXEC);
    if (path_fd < 0)
        return negative_errno();

    pthread_mutex_lock(&broker.mutex);
    int fd = ask_broker(path_fd);
    pthread_mutex_unlock(&broker.mutex);
    return fd;
}

void memories_done(MemoryCache *memories)
{
    MAP_FOREACH(entry, &memories->by_pid)
        close((int)entry->value);
    map_free(&memories->by_pid);
}

ProcessMemory memories_find(const MemoryCache *memories, uint32_t pid, uint32_t tid)
{
    return (ProcessMemory){ (int)map_get(&memories->by_pid, pid) ?: -1, (pid_t)tid };
}

/* Whether process_vm_readv() is allowed: returns 0, -EPERM, or -ESRCH if the thread has exited.
 * Nothing is mapped at address zero, so an allowed read fails with EFAULT. */
static int probe_direct_access(uint32_t tid)
{
    char byte;
    int r = process_memory_read((ProcessMemory){ -1, (pid_t)tid }, 0, &byte, 1);

    return r == -EFAULT ? 0 : r;
}

int memories_renew(MemoryCache *memories, uint32_t pid, uint32_t tid)
{
    ProcessMemory memory = memories_find(memories, pid, tid);

    closep(&memory.fd);
    map_remove(&memories->by_pid, pid);

    int r = probe_direct_access(tid);
    if (r != -EPERM)
        return r;

    if (memories->by_pid.n == OPEN_FILES_MAX)
        memories_done(memories);
    int fd = open_through_broker(pid, tid);
    if (fd > 0)
        map_put(&memories->by_pid, pid, (uint64_t)fd);

    /* The broker also fails if the thread has exited since the probe. */
    if (fd == -EACCES && probe_direct_access(tid) == -ESRCH)
        return -ESRCH;
    return MIN(fd, 0);
}
