/* profd-opener: opens binaries for the recorder of a system-wide scope, which may read none by
 * itself. Each is opened with the ids of the process that mapped it.
 *
 * That recorder parses everyone's binaries, so we distrust it. Whatever it asks for, it gets only
 * programs, libraries and perf maps. */
#include <elf.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/shared/perf-map.h"
#include "daemon/shared/sandbox.h"

#define ID_NOBODY 65534
#define DESCRIPTORS_MAX 1024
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

/* Of the line "KEY\tREAL\tEFFECTIVE...". The kernel escapes the task's name, so none is forged. */
static uint32_t effective_id(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    const char *tab = line ? strchr(line + strlen(key), '\t') : NULL;

    return tab ? (uint32_t)strtoul(tab, NULL, 10) : ID_NOBODY;
}

/* If the process is gone, TASK is an ancestor. Its groups count only if its user is the same. */
static void read_ids(const OpenerRequest *request, Ids *ids)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/status", request->task), *status = NULL;

    ids->uid = request->uid == UID_UNKNOWN ? ID_NOBODY : request->uid;
    ids->gid = ID_NOBODY;
    if (read_file_at(AT_FDCWD, path, &status) < 0 || effective_id(status, "\nUid:\t") != ids->uid)
        return;

    ids->gid = effective_id(status, "\nGid:\t");
    char *at = strstr(status, "\nGroups:\t");
    for (at = at ? at + strlen("\nGroups:\t") : NULL; at && *at >= '0' && *at <= '9';
         at += *at == ' ')
        VECTOR_PUSH(&ids->groups, (uint32_t)strtoul(at, &at, 10));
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

/* Each of these three returns an O_PATH descriptor, or -1. */

static int find_in_root(const OpenerRequest *request)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    _cleanup_free_ char *root = must_asprintf("/proc/%u/root", request->task);
    _cleanup_close_ int root_fd = open(request->task ? root : "/", O_PATH | O_CLOEXEC);

    return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, request->path, &how, sizeof how);
}

static int find_executable(const OpenerRequest *request)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/exe", request->task);

    return open(path, O_PATH | O_CLOEXEC);
}

static int find_deleted(const OpenerRequest *request)
{
    _cleanup_free_ char *directory = must_asprintf("/proc/%u/fd", request->task);
    _cleanup_free_ char *wanted = must_asprintf("%s (deleted)", request->path);
    _cleanup_(closedirp) DIR *descriptors = open_directory_at(AT_FDCWD, directory);
    const char *name;

    for (int i = 0; descriptors && i < DESCRIPTORS_MAX && (name = directory_next(descriptors));
         i++) {
        char target[PATH_MAX] = "";

        if (readlinkat(dirfd(descriptors), name, target, sizeof target - 1) > 0 &&
            streq(target, wanted))
            return openat(dirfd(descriptors), name, O_PATH | O_CLOEXEC);
    }
    return -1;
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
    if (request->type == OPEN_PERF_MAP)
        return perf_map_open(request->task, ids.uid);

    _cleanup_close_ int handle = request->type == OPEN_EXECUTABLE ? find_executable(request)
                                 : request->type == OPEN_DELETED  ? find_deleted(request)
                                                                  : find_in_root(request);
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

        request.path[sizeof request.path - 1] = '\0';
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
