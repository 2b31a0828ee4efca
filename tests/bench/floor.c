/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* floor CGROUP HZ COMMAND...: the least that any profiler costs. It runs the command in a cgroup,
 * opens a timer there that copies stacks, and throws the samples away. */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/bounds.h"

#define RING_BYTES (4 << 20)
#define CPUS_MAX 1024

#ifdef __x86_64__
#define REGISTERS 0xff01ff
#else
#define REGISTERS 0x1ffffffff
#endif

static struct perf_event_mmap_page *rings[CPUS_MAX];
static struct pollfd watches[CPUS_MAX + 1];

static void open_ring(int cgroup, int cpu, unsigned long frequency)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = frequency,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTERS,
        .sample_stack_user = DEFAULT_PERF_STACK_BYTES,
        .exclude_callchain_user = 1,
        .watermark = 1,
        .wakeup_watermark = RING_BYTES / 2,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, cgroup, cpu, -1,
                          PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC);

    watches[cpu] = (struct pollfd){ fd, POLLIN, 0 };
    rings[cpu] = mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (rings[cpu] == MAP_FAILED)
        err(1, "cannot sample CPU %d", cpu);
}

int main(int argc, char **argv)
{
    int n = (int)sysconf(_SC_NPROCESSORS_ONLN), status = 0;
    int cgroup = argc > 3 && n <= CPUS_MAX ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;

    if (cgroup < 0)
        errx(2, "usage: floor CGROUP HZ COMMAND...");
    for (int cpu = 0; cpu < n; cpu++)
        open_ring(cgroup, cpu, strtoul(argv[2], NULL, 10));

    pid_t child = fork();
    if (child == 0) {
        if (write(openat(cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) == 1)
            execvp(argv[3], argv + 3);
        err(127, "cannot run %s", argv[3]);
    }

    watches[n] = (struct pollfd){ (int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0 };
    while (poll(watches, n + 1, -1) > 0 && !watches[n].revents)
        for (int cpu = 0; cpu < n; cpu++)
            __atomic_store_n(&rings[cpu]->data_tail,
                             __atomic_load_n(&rings[cpu]->data_head, __ATOMIC_ACQUIRE),
                             __ATOMIC_RELEASE);
    return waitpid(child, &status, 0) != child || status != 0;
}
