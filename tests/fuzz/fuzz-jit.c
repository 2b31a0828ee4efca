/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A perf map, and the same bytes as a jitdump. */
#include "common/base/io.h"
#include "common/ingest/jit.h"
#include "tests/fuzz/fuzz.h"

static const uint8_t *input;
static size_t input_size;

static int open_input(uint32_t pid, uint32_t uid, const char *path)
{
    return sealed_file_create("input", input, input_size);
}

static void check_name(uint32_t number, const char *name, void *userdata)
{
    if (name && (!*name || !memmem(input, input_size, name, strlen(name))))
        abort();
}

static void read_input(bool is_dump)
{
    JitSource source = { open_input, check_name, .origin_nsec = 1 };
    JitMap *map = jit_map_new(&source, 1, 0, -1);

    if (is_dump)
        jit_map_use_dump(map, "jit-1.dump");
    for (uint64_t address = 0; address < 0x1000; address += 0x10) {
        jit_map_advance(map, (int64_t)address);
        check_name(0, jit_map_find(map, address), NULL);
        jit_map_defer(map, address + 0x100);
    }
    jit_map_free(map);
    if (source.bytes != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = data;
    input_size = size;
    read_input(false);
    read_input(true);
    return 0;
}
