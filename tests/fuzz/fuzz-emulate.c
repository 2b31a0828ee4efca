/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Registers, and then memory from address 0 on, through the emulator. */
#include <assert.h>

#include "common/base/io.h"
#include "daemon/emulator/emulate.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t registers[18];
    _cleanup_(shadow_done) Shadow shadow = {};
    EmulatedStack branch_stack = {};

    if (size < sizeof registers)
        return 0;
    memcpy(registers, data, sizeof registers);

    _cleanup_close_ int fd =
        sealed_file_create("memory", data + sizeof registers, size - sizeof registers);
    shadow_reset(&shadow, (ProcessMemory){ .fd = fd });
    emulate(&(PerfRecord){ .sample = { .registers = registers, .registers_mask = 0xff03ff } },
            &shadow, EMULATED_BRANCHES_MAX, &branch_stack);
    assert(branch_stack.record.branch_stack.n_branches <= EMULATED_BRANCHES_MAX);
    return 0;
}
