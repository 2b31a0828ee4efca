/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd-emulator: makes branch stacks where the hardware cannot, by emulating ahead of each sample.
 * It has its owner's rights alone, and sees only their own threads in user mode. */
#include <sched.h>
#include <sys/syscall.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/emulator/access.h"
#include "daemon/emulator/worker.h"
#include "daemon/shared/sandbox.h"

/* A wake-up should preempt the target at once. Since Linux 6.12 that takes a short time slice as
 * well as a high weight. Threads inherit both. */
static void become_urgent(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { sizeof attributes, SCHED_OTHER, .nice = -10, .runtime = 300 * NSEC_PER_USEC };

    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static int add_workers(int workers_fd, const SamplerJob *job)
{
    for (;;) {
        EmulatorRing ring;
        int fd;

        int r = message_await(FD_EMULATOR, &ring, sizeof ring, &fd);
        if (r <= 0)
            return r;

        r = workers_add(workers_fd, job, &ring, fd);
        if (r < 0)
            return r;
    }
}

/* Accepts memory brokers until profd hangs up. */
static void accept_brokers(void)
{
    uint8_t byte;

    for (int fd; message_await(FD_CONTROL, &byte, 1, &fd) > 0;)
        access_accept_broker(fd);
}

static int start(const Job *job)
{
    int workers_fd = workers_init();
    if (workers_fd < 0)
        return workers_fd;

    int r = sandbox_enter_emulator(job);
    if (r < 0)
        return r;
    r = add_workers(workers_fd, &job->sampler);
    if (r < 0)
        return r;
    return workers_start(workers_fd);
}

int main(void)
{
    const Job *job = helper_begin("profd-emulator");

    become_urgent();
    int r = start(job);
    if (r < 0)
        log_error("cannot trace for uid %u: %s", job->uid, strerror(-r));
    else
        accept_brokers();

    /* Exit handlers may need more than the sandbox allows. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
