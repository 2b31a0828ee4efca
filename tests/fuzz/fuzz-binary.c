/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An ELF file's symbols, stubs, unwind tables, code and language runtime. Its own bytes serve as
 * the stack. */
#include "common/base/io.h"
#include "common/elf/stubs.h"
#include "common/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"

static void find_stubs(const uint8_t *data, size_t size)
{
    _cleanup_vector_ Buffer image = {};
    StubTable table;

    buffer_append(&image, data, size);
    Elf *elf = elf_memory((char *)image.items, size);

    stub_table_load(&table, elf);
    VECTOR_FOREACH(stub, &table.stubs)
        stub_table_find(&table, stub->start);
    stub_table_done(&table);
    elf_end(elf);
}

static Architecture choose_architecture(const Binary *binary)
{
    Architecture architecture = architecture_x86_64;

#ifdef HAVE_ZYDIS
    architecture.decode = decode_x86_64;
#endif
    if (binary->header.e_machine == EM_386)
        return architecture_i386;
    return binary->header.e_machine == EM_X86_64 ? architecture : architecture_aarch64;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static UserStack stack;
    MappedFile *file = mapped_file_new(FILE_ON_DISK, "input", &(FileIdentity){},
                                       sealed_file_create("input", data, size));
    AddressSpace *space = NULL;

    mapped_file_load(file);
    space_map(&space, &(Mapping){ 0, size, 0, file });
    for (uint64_t pc = 0; file->binary && pc < size; pc += 1 + size / 256) {
        Registers registers = { .known = UINT64_MAX, .pc = pc };
        Symbol symbol;
        Architecture architecture = choose_architecture(file->binary);
        StackCopy copy = { 0, data + pc, size - pc, pc % 2,
                           .is_32_bit = architecture.machine == EM_386 };
        GoState go = { 0, size / 2, pc, pc, pc, size / 2, 0 };
        GoFunction function;
        RuntimeLayout layout;

        binary_find_symbol(file->binary, pc, &symbol);
        unwind_stack(&(SampledThread){ &architecture, space, &registers, &copy, &go, size % 2 },
                     &stack);
        if (go_table_find(&file->binary->go, file->binary->go.text.start + pc, &function))
            go_table_line(&file->binary->go, &function, function.start, &(uint32_t){ 0 });
        if (file->runtime)
            runtime_place(file->runtime, file->binary, 0, size, pc, &layout);
    }
    find_stubs(data, size);
    space_unref(space);
    mapped_file_unref(file);
    return 0;
}
