/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd-opener: opens binaries for the recorder of a system-wide scope, which may read none by
 * itself. Each is opened with the ids of the process that mapped it.
 *
 * That recorder parses everyone's binaries, so we distrust it. Whatever it asks for, it gets only
 * programs, libraries, perf maps and jitdumps. */
#include <elf.h>
#include <grp.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "daemon/shared/perf-map.h"
#include "daemon/shared/sandbox.h"

#define ID_NOBODY 65534

/* A file system that hangs holds up one of these for each user who maps files from it. */
#define THREADS 8

typedef struct Ids {
    uint32_t uid, gid;
    IdVector groups;
} Ids;

static void ids_done(Ids *ids)
{
    vector_free(&ids->groups);
}

/* If the process is gone, TASK is an ancestor. Its groups count only if its user is the same. */
static void read_ids(const OpenerRequest *request, Ids *ids)
{
    _cleanup_(task_status_done) TaskStatus status = {};

    ids->uid = request->uid == UID_UNKNOWN ? ID_NOBODY : request->uid;
    ids->gid = ID_NOBODY;
    if (task_status_read(request->where.task, &status) < 0 || status.uids[ID_EFFECTIVE] != ids->uid)
        return;

    ids->gid = status.gids[ID_EFFECTIVE];
    ids->groups = TAKE_VALUE(status.groups, (IdVector){});
}

/* Changes the ids of this thread alone, which the C library's setgroups() would not. Neither of the
 * last two calls reports a failure. */
static int act_as(const Ids *ids)
{
    if (syscall(SYS_setgroups, ids->groups.n, ids->groups.items) < 0)
        return negative_errno();
    setfsgid(ids->gid);
    setfsuid(ids->uid);
    return (uint32_t)setfsgid(-1) == ids->gid && (uint32_t)setfsuid(-1) == ids->uid ? 0 : -EPERM;
}

/* A core dump is ELF too. */
static bool is_program(int fd)
{
    Elf32_Ehdr header;

    return pread(fd, &header, sizeof header, 0) == sizeof header &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

/* Opening a device or a FIFO for real could block, or act. */
static int open_program(int own_descriptors, int handle)
{
    _cleanup_free_ char *name = must_asprintf("%d", handle);
    struct stat status;

    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;

    _cleanup_close_ int fd = openat(own_descriptors, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return negative_errno();

    /* The kernel's own files have no size, and reading some of them takes from others. A program
     * that is being copied over has none either, and must not be reported as something else. */
    if (status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return -ENODATA;
    return is_program(fd) ? TAKE_FD(fd) : -ENOEXEC;
}

static int serve(int own_descriptors, const OpenerRequest *request)
{
    _cleanup_(ids_done) Ids ids = {};

    read_ids(request, &ids);
    int r = act_as(&ids);
    if (r < 0)
        return r;
    if (request->wants_perf_map)
        return perf_map_open(request->where.task, ids.uid,
                             *request->where.path ? request->where.path : NULL);

    _cleanup_close_ int handle = mapped_path_open(&request->where);
    return open_program(own_descriptors, handle);
}

static void *answer_requests(void *userdata)
{
    static pthread_mutex_t receiving = PTHREAD_MUTEX_INITIALIZER;
    const int *own_descriptors = userdata;
    OpenerRequest request;

    for (;;) {
        pthread_mutex_lock(&receiving);
        /* Exit handlers may need more than the sandbox allows. */
        if (message_await(FD_OPENER, &request, sizeof request, NULL) <= 0)
            _exit(EXIT_SUCCESS);
        pthread_mutex_unlock(&receiving);

        request.where.path[sizeof request.where.path - 1] = '\0';
        _cleanup_close_ int fd = serve(*own_descriptors, &request);
        OpenerAnswer answer = { request.serial, MIN(fd, 0) };
        message_send(FD_OPENER, &answer, sizeof answer, fd);
    }
}

int main(void)
{
    static int own_descriptors;
    pthread_t thread;

    free(helper_begin("profd-opener"));
    own_descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC);

    int r = own_descriptors < 0 ? negative_errno() : sandbox_enter_opener();
    if (r < 0) {
        log_error("cannot drop the privileges that it has no use for: %s", strerror(-r));
        _exit(EXIT_FAILURE);
    }

    for (int i = 1; i < THREADS; i++)
        pthread_create(&thread, NULL, answer_requests, &own_descriptors);
    answer_requests(&own_descriptors);
}
