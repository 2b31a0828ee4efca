/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of DWARF that profctl reads without libdw: line programs, and a package's index. */
#include <sys/mman.h>

#include "client/debuginfo/package.h"
#include "client/debuginfo/wide-discriminators.h"
#include "common/base/io.h"
#include "common/elf/sections.h"
#include "tests/fuzz/fuzz.h"

#define IDS_TRIED 8

static void extract_units(Elf *elf)
{
    _cleanup_(dwarf_package_freep) DwarfPackage *package = dwarf_package_open(elf);
    Cursor index = section_cursor(section_find(elf, ".debug_cu_index"));

    for (int i = 0; i < IDS_TRIED; i++) {
        _cleanup_close_ int fd = memfd_create("unit", MFD_CLOEXEC);

        dwarf_package_extract(package, cursor_u64(&index), fd);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_vector_ Buffer image = {};
    WideDiscriminators wide = {};

    buffer_append(&image, data, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image.items, size);

    wide_discriminators_replace(&wide, elf);
    extract_units(elf);
    elf_end(elf);
    wide_discriminators_done(&wide);
    return 0;
}
