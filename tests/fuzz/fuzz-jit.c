/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A perf map. */
#include "common/base/io.h"
#include "common/ingest/jit.h"
#include "tests/fuzz/fuzz.h"

static int input_fd;

static int open_input(uint32_t pid, uint32_t uid)
{
    return input_fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    JitSource source = { .open = open_input };
    JitMap *map = jit_map_new(&source, 1, 0, 0);

    input_fd = sealed_file_create("input", data, size);
    jit_map_update(map, 0);
    for (uint64_t address = 0; address < 0x1000; address += 0x10) {
        const char *name = jit_map_find(map, address);

        if (name && (!*name || !memmem(data, size, name, strlen(name))))
            abort();
    }
    jit_map_free(map);
    if (source.bytes != 0)
        abort();
    return 0;
}
