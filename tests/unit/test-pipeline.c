/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/perf/ring.h"
#include "common/stream/sanitizer.h"
#include "common/unwind/address-space.h"
#include "tests/unit/unit.h"

#define KERNEL UINT64_C(0xffffffff9a400000)
#define MODULE UINT64_C(0xffffffffc0100000)

static void an_address_space_agrees_with_a_page_table(void **state)
{
    MappedFile *file = mapped_file_new(FILE_MEMORY, "file", &(FileIdentity){}, -1);
    AddressSpace *spaces[2] = {};
    uint64_t models[2][64] = {}, seed = 3;

    for (int step = 0; step < 5000; step++) {
        uint32_t which = random_below(&seed, 2), start = random_below(&seed, 56);
        Mapping mapping = { start, start + random_below(&seed, 9), 1 + random_below(&seed, 999),
                            file };

        if (step % 50 == 0) {
            space_unref(spaces[which]);
            spaces[which] = space_ref(spaces[!which]);
            memcpy(models[which], models[!which], sizeof *models);
        }
        space_map(&spaces[which], &mapping);
        for (uint64_t at = mapping.start; at < mapping.end; at++)
            models[which][at] = mapping.offset + at - mapping.start;

        for (size_t i = 0; i < 128; i++) {
            const Mapping *found = space_find(spaces[i / 64], i % 64);
            assert_int_equal(found ? found->offset + i % 64 - found->start : 0,
                             models[i / 64][i % 64]);
        }
    }
    space_unref(spaces[0]);
    space_unref(spaces[1]);
    assert_int_equal(file->references, 1);
    mapped_file_unref(file);
}

static void pack_symbols(Buffer *packed, KernelSymbols *ret)
{
    char text[] = "ffffffff9a400000 T _text\nffffffff9a400000 T alias\nffffffff9a400100 t second\n"
                  "ffffffff9a400180 D data\nffffffffc0100000 t in_module\t[demo]\n";

    assert_int_equal(kallsyms_pack(text, packed), 0);
    assert_int_equal(kallsyms_view(packed->items, packed->n, ret), 0);
}

static void kernel_symbols_end_where_their_module_does(void **state)
{
    _cleanup_vector_ Buffer packed = {};
    char hidden[] = "0000000000000000 T _text\n";
    KernelSymbols symbols = {};

    assert_int_equal(kallsyms_pack(hidden, &packed), -EPERM);
    pack_symbols(&packed, &symbols);
    assert_string_equal(symbols.strings + kallsyms_find(&symbols, KERNEL + 0xff)->name, "_text");
    assert_string_equal(symbols.strings + kallsyms_find(&symbols, MODULE)->module, "[demo]");
    assert_null(kallsyms_find(&symbols, KERNEL - 1));
    assert_null(kallsyms_find(&symbols, MODULE - 1));
}

static void kernel_functions_of_one_name_are_ranked_within_their_module(void **state)
{
    char text[] = "ffffffff9a400200 t show\nffffffff9a400000 t show\nffffffff9a400100 t alone\n"
                  "ffffffffc0100000 t show\t[demo]\n";
    _cleanup_vector_ Buffer packed = {};
    KernelSymbols symbols = {};

    assert_int_equal(kallsyms_pack(text, &packed), 0);
    assert_int_equal(kallsyms_view(packed.items, packed.n, &symbols), 0);
    assert_int_equal(kallsyms_find(&symbols, KERNEL)->rank, 1);
    assert_int_equal(kallsyms_find(&symbols, KERNEL + 0x100)->rank, 0);
    assert_int_equal(kallsyms_find(&symbols, KERNEL + 0x200)->rank, 2);
    assert_int_equal(kallsyms_find(&symbols, MODULE)->rank, 0);
}

static void no_kernel_address_passes_the_sanitizer(void **state)
{
    const uint64_t pool[] = {
        KERNEL + 8, KERNEL + 0x108,      MODULE + 4,        MODULE - 64,
        0x401000,   PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, PERF_CONTEXT_GUEST
    };
    _cleanup_(sanitizer_done) Sanitizer sanitizer = { .architecture = &architecture_x86_64 };
    _cleanup_vector_ Buffer packed = {};
    uint64_t seed = 4, values[17];
    KernelSymbols symbols = {};

    pack_symbols(&packed, &symbols);
    sanitizer_set_symbols(&sanitizer, &symbols);
    for (int step = 0; step < 20000; step++) {
        ARRAY_FOREACH(value, values)
            *value = pool[random_below(&seed, ELEMENTSOF(pool))];

        PerfRecord record = { .type = PERF_RECORD_SAMPLE, .misc = random_below(&seed, 6) };
        record.sample = (PerfSample){ .ip = values[16],
                                      .chain = values,
                                      .n_chain = random_below(&seed, 8),
                                      .registers_abi = random_below(&seed, 3),
                                      .registers = values,
                                      .registers_mask = architecture_x86_64.perf_mask,
                                      .n_registers = step % 2 ? 17 : 0 };
        sanitizer_add_sample(&sanitizer, &record, random_below(&seed, 3));
    }

    assert_non_null(memmem(sanitizer.out.items, sanitizer.out.n, "in_module", 9));
    assert_null(memmem(sanitizer.out.items, sanitizer.out.n, "\xff\xff\xff\xff", 4));
}

static void a_ring_returns_records_whole_across_its_end(void **state)
{
    _Alignas(8) uint8_t data[256], record[96];
    struct perf_event_mmap_page page = {};
    Ring ring = { .page = &page, .data = data, .size = sizeof data };
    uint64_t seed = 5;

    for (int step = 0; step < 2000; step++) {
        struct perf_event_header header = { .size = 8 * (1 + random_below(&seed, 12)) };

        ARRAY_FOREACH(byte, record)
            *byte = (uint8_t)random_next(&seed);
        memcpy(record, &header, sizeof header);
        for (size_t i = 0; i < header.size; i++)
            data[page.data_head++ % sizeof data] = record[i];

        assert_null(ring_peek(&ring));
        ring_snapshot(&ring);
        assert_memory_equal(ring_peek(&ring), record, header.size);
        ring_advance(&ring, &header);
        ring_release(&ring);
        assert_int_equal(page.data_tail, page.data_head);
        assert_int_equal(ring_take_fullest(&ring), header.size);
    }
    free(ring.unwrapped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_space_agrees_with_a_page_table),
        cmocka_unit_test(kernel_symbols_end_where_their_module_does),
        cmocka_unit_test(kernel_functions_of_one_name_are_ranked_within_their_module),
        cmocka_unit_test(no_kernel_address_passes_the_sanitizer),
        cmocka_unit_test(a_ring_returns_records_whole_across_its_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
