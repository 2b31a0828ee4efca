/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "daemon/collector/path-arguments.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"
#define READ_BYTES (32 * KIB)

/* The build compiles the program into this file. */
__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "bpf_image: .incbin \"daemon/collector/bpf/collector.bpf.o\"\n"
        "bpf_image_end:\n"
        ".popsection");
extern const char bpf_image[] __attribute__((visibility("hidden"))),
    bpf_image_end[] __attribute__((visibility("hidden")));

typedef struct bpf_object BpfObject;
DEFINE_CLEANUP(BpfObject *, bpf_object__close)

_printf_(2, 0) static int log_from_libbpf(enum libbpf_print_level level, const char *format,
                                          va_list arguments)
{
    _cleanup_free_ char *text = NULL;

    if (level == LIBBPF_WARN && vasprintf(&text, format, arguments) >= 0)
        for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;)
            log_debug("%s", line);
    return 0;
}

static int explain_failed_load(int code, Error *error)
{
    if (access(KERNEL_TYPES, R_OK) < 0)
        return error_set(error, code, "the kernel has no BTF in " KERNEL_TYPES);
    if (code == -EPERM || code == -ENOSYS)
        return error_set(error, code,
                         "profd may not load BPF programs (%m): it needs CAP_BPF and CAP_PERFMON "
                         "outside of any user namespace, and no seccomp filter against bpf()");
    return error_set(error, code,
                     "the kernel refuses the BPF program (%m): it takes Linux 6.1 or later; with "
                     "log_level = debug, profd logs the details as it starts");
}

/* The object is closed once it is loaded, as it holds megabytes that are of no further use. */
static int keep_descriptor(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int keep_map(const BpfObject *object, const char *name)
{
    return keep_descriptor(bpf_object__find_map_fd_by_name(object, name));
}

static int keep_program(const BpfObject *object, const char *name)
{
    return keep_descriptor(bpf_program__fd(bpf_object__find_program_by_name(object, name)));
}

static void keep_hook_sets(const BpfObject *object, BpfProgram *program)
{
    static const char *const names[N_HOOK_SETS][HOOKS_PER_SET] = {
        [HOOKS_USAGE] = { "on_last_switch" },
        [HOOKS_OFF_CPU] = { "on_switch", "on_waking" },
        [HOOKS_SYSCALLS] = { "on_syscall_exit", "on_syscall_enter" },
        [HOOKS_HEAP] = { "on_heap_message" },
    };

    for (size_t id = 0; id < N_HOOK_SETS; id++)
        for (size_t i = 0; i < HOOKS_PER_SET; i++) {
            const char *name = names[id][i];

            program->hook_sets[id].programs[i] = name ? keep_program(object, name) : -1;
            program->hook_sets[id].links[i] = -1;
        }
}

static int attach_hooks(const BpfObject *object)
{
    static const char *const hooks[] = { "on_exec", "on_exec_begin",    "on_exit",      "on_free",
                                         "on_fork", "on_cgroup_change", "on_cpu_change" };

    ARRAY_FOREACH(name, hooks) {
        int link = bpf_raw_tracepoint_open(
            NULL, bpf_program__fd(bpf_object__find_program_by_name(object, *name)));
        if (link < 0)
            return link;
    }
    return 0;
}

static int map_globals(const BpfObject *object, BpfProgram *program)
{
    void *mapping = mmap(NULL, sizeof *program->globals, PROT_READ | PROT_WRITE, MAP_SHARED,
                         bpf_object__find_map_fd_by_name(object, ".bss"), 0);

    if (mapping == MAP_FAILED)
        return negative_errno();
    program->globals = mapping;
    program->globals->page_bytes = (uint64_t)getpagesize();
    path_arguments_fill(program->globals->path_arguments);
    return 0;
}

/* This also shows whether the kernel can iterate over a single process. */
static int find_pid_namespace(const BpfProgram *program)
{
    _cleanup_close_ int pidfd = open_pidfd(getpid());
    TaskRequest request = { .operation = TASKS_FIND_NAMESPACE };

    int r = pidfd < 0 ? negative_errno() : program_visit_tasks(program, pidfd, &request, NULL);
    return r == 0 && !program->globals->pid_namespace ? -EOPNOTSUPP : r;
}

static int size_maps_for_cpus(BpfObject *object)
{
    struct bpf_map *timers = bpf_object__find_map_by_name(object, "timers");
    struct bpf_map *rings = bpf_object__find_map_by_name(object, "rings");
    struct bpf_map *walks = bpf_object__find_map_by_name(object, "walks");
    int n_cpus = libbpf_num_possible_cpus();

    if (n_cpus < 0)
        return n_cpus;

    /* These calls fail only once the object is loaded. */
    bpf_map__set_max_entries(timers, bpf_map__max_entries(timers) + PER_CPU_ENTRIES * n_cpus);
    bpf_map__set_max_entries(rings, bpf_map__max_entries(rings) + PER_CPU_ENTRIES * n_cpus);
    bpf_map__set_max_entries(walks, bpf_map__max_entries(walks) * n_cpus);
    return 0;
}

int program_load(BpfProgram *ret, Error *error)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "profd");

    libbpf_set_print(log_from_libbpf);
    _cleanup_(bpf_object__closep) BpfObject *object =
        bpf_object__open_mem(bpf_image, (size_t)(bpf_image_end - bpf_image), &options);
    if (!object)
        return error_set_errno(error, "libbpf cannot read the BPF program: %m");

    int r = size_maps_for_cpus(object);
    if (r == 0)
        r = bpf_object__load(object);
    if (r < 0)
        return explain_failed_load(r, error);

    BpfProgram program = {
        .recordings = keep_map(object, "recordings"),
        .timers = keep_map(object, "timers"),
        .scopes = keep_map(object, "scopes"),
        .subscriptions = keep_map(object, "subscriptions"),
        .notices = keep_map(object, "notices"),
        .rings = keep_map(object, "rings"),
        .runtimes = keep_map(object, "runtimes"),
        .on_tick = keep_program(object, "on_tick"),
        .on_task = keep_program(object, "on_task"),
    };
    keep_hook_sets(object, &program);
    r = map_globals(object, &program);
    if (r == 0)
        r = find_pid_namespace(&program);
    if (r == 0)
        r = attach_hooks(object);
    if (r < 0)
        return explain_failed_load(r, error);

    *ret = program;
    return 0;
}

int program_hold_hooks(BpfProgram *program, HookSetId id)
{
    HookSet *set = &program->hook_sets[id];

    if (set->n_users++ == 0 && id == HOOKS_OFF_CPU)
        program->globals->switches_since = monotonic_nsec();
    if (set->n_users == 1 && id == HOOKS_SYSCALLS)
        program->globals->syscalls_since = monotonic_nsec();

    for (size_t i = 0; i < HOOKS_PER_SET && set->programs[i] >= 0; i++) {
        if (set->links[i] < 0)
            set->links[i] = bpf_raw_tracepoint_open(NULL, set->programs[i]);
        if (set->links[i] < 0)
            return set->links[i];
    }
    return 0;
}

static void detach_hooks(HookSet *set)
{
    ARRAY_FOREACH(link, set->links)
        closep(link);
}

void program_release_hooks(BpfProgram *program, HookSetId id)
{
    HookSet *set = &program->hook_sets[id];

    set->released_at = monotonic_nsec();
    if (--set->n_users == 0 && id != HOOKS_USAGE)
        detach_hooks(set);
}

bool program_expire_hooks(BpfProgram *program)
{
    HookSet *set = &program->hook_sets[HOOKS_USAGE];

    if (set->n_users == 0 &&
        monotonic_nsec() >= set->released_at + HOOK_LINGER_MSEC * NSEC_PER_MSEC)
        detach_hooks(set);
    return set->links[0] >= 0;
}

/* The kernel ends a read with EAGAIN after a million tasks without output. */
static int run_iterator(int fd, Buffer *out)
{
    for (;;) {
        VECTOR_RESERVE(out, READ_BYTES);
        ssize_t n = read(fd, out->items + out->n, READ_BYTES);

        if (n == 0)
            return 0;
        if (n < 0 && errno != EAGAIN)
            return negative_errno();
        out->n += (size_t)MAX(n, 0);
    }
}

int program_visit_tasks(const BpfProgram *program, int pidfd, TaskRequest *request, Buffer *out)
{
    union bpf_iter_link_info process = { .task.pid_fd = (uint32_t)MAX(pidfd, 0) };
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &process,
                .iter_info_len = sizeof process);
    _cleanup_vector_ Buffer unwanted = {};

    _cleanup_close_ int link = bpf_link_create(program->on_task, 0, BPF_TRACE_ITER, &options);
    if (link < 0)
        return link;
    _cleanup_close_ int fd = bpf_iter_create(link);
    if (fd < 0)
        return fd;

    program->globals->request = *request;
    int r = run_iterator(fd, out ?: &unwanted);
    *request = program->globals->request;
    return r;
}
