/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/arena.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/io.h"

#define BLOCK_BYTES 512

int arena_create(void)
{
    _cleanup_close_ int fd = memfd_create("stacks", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0 || ftruncate(fd, sizeof(Arena)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return negative_errno();
    return TAKE_FD(fd);
}

int arena_map(int fd, Arena **ret)
{
    void *mapping = mmap(NULL, sizeof(Arena), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        return negative_errno();
    *ret = mapping;
    return 0;
}

uint64_t arena_bytes(int fd)
{
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * BLOCK_BYTES : 0;
}
