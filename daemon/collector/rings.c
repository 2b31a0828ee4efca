/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/rings.h"

#include <bpf/bpf.h>
#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/thread.h"

#define THREAD_STACK_BYTES (256 * KIB)
#define PAUSE_NSEC (20 * NSEC_PER_USEC)
#define PAUSE_NSEC_MAX (10 * NSEC_PER_MSEC)

typedef struct Installation {
    int map_fd, ring_fd;
    uint64_t key;
} Installation;

static void *install(void *userdata)
{
    _cleanup_free_ Installation *installation = userdata;

    return (void *)(intptr_t)bpf_map_update_elem(installation->map_fd, &installation->key,
                                                 &installation->ring_fd, BPF_ANY);
}

static int start_installation(Installation installation, pthread_t *ret)
{
    Installation *copy = NEW(Installation);

    *copy = installation;
    int r = thread_start(THREAD_STACK_BYTES, install, copy, ret);
    if (r < 0)
        free(copy);
    return r;
}

/* Returns once the map shows the ring with this id, or the thread has failed. */
static int await_installation(pthread_t thread, int map_fd, uint64_t key, uint32_t id)
{
    for (uint64_t pause = PAUSE_NSEC;; pause = MIN(2 * pause, PAUSE_NSEC_MAX)) {
        uint32_t shown = 0;
        void *result;

        if (pthread_tryjoin_np(thread, &result) == 0)
            return (int)(intptr_t)result;
        if (bpf_map_lookup_elem(map_fd, &key, &shown) == 0 && shown == id)
            return -pthread_detach(thread);
        nanosleep(&(struct timespec){ .tv_nsec = (long)pause }, NULL);
    }
}

int ring_install(const BpfProgram *program, uint32_t recording, uint32_t cpu, uint64_t bytes)
{
    uint64_t key = PAIR_KEY(recording, cpu);
    struct bpf_map_info info = {};
    pthread_t thread;

    _cleanup_close_ int fd =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "profd_ring", 0, 0, (uint32_t)bytes, NULL);
    if (fd < 0)
        return fd;

    int r = bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof info });
    if (r < 0)
        return r;
    r = start_installation((Installation){ program->rings, fd, key }, &thread);
    if (r < 0)
        return r;
    return await_installation(thread, program->rings, key, info.id) ?: TAKE_FD(fd);
}

void rings_remove(const BpfProgram *program, uint32_t recording, uint32_t n_cpus)
{
    bpf_map_delete_elem(program->rings, &(uint64_t){ PAIR_KEY(recording, SAMPLER_RING) });
    for (uint32_t cpu = 0; cpu < n_cpus; cpu++)
        bpf_map_delete_elem(program->rings, &(uint64_t){ PAIR_KEY(recording, cpu) });
}
