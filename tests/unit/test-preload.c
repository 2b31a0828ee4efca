/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How the library of `record --heap` samples allocations, and remembers the sampled blocks. */
#include <math.h>
#include <stdlib.h>

#include "client/analysis/cost.h"
#include "client/preload/block-set.h"
#include "client/preload/byte-sampler.h"
#include "tests/unit/unit.h"

typedef struct Estimate {
    double bytes, estimate, squares;
} Estimate;

typedef struct Program {
    ByteSampler sampler;
    uint64_t usec, n_samples;
} Program;

static Program start_program(uint64_t seed)
{
    Program program = {};

    byte_sampler_restart(&program.sampler, random_next(&seed));
    byte_sampler_adapt(&program.sampler, 0, 0, 0, 0);
    return program;
}

/* Takes a microsecond. */
static void allocate(Program *program, uint64_t size, Estimate *site)
{
    ByteSampler *sampler = &program->sampler;
    bool is_whole = size >= sampler->interval;
    uint64_t weight = byte_sampler_skips(sampler, size) ? 0 : byte_sampler_weigh(sampler, size);

    program->usec++;
    site->bytes += (double)size;
    site->estimate += (double)weight;
    site->squares += is_whole ? 0 : (double)weight * (double)weight;
    if (weight > 0)
        byte_sampler_adapt(sampler, weight, program->usec, ++program->n_samples, 0);
}

/* The sizes repeat with a period that divides the shortest stretch. */
static void estimates_are_unbiased_and_within_their_error(void **state)
{
    static const uint64_t sizes[] = { 16, 48, 960 };
    double relative_errors[3] = {};
    int n_runs = 200, n_outside = 0;

    for (int run = 0; run < n_runs; run++) {
        Program program = start_program((uint64_t)run);
        Estimate sites[3] = {};

        for (int i = 0; i < 3 * 20000; i++)
            allocate(&program, sizes[i % 3], &sites[i % 3]);

        Cost all = {};
        ARRAY_FOREACH(site, sites)
            cost_add(&all, (Cost){ .weight = (uint64_t)site->estimate, .squares = site->squares });
        for (int i = 0; i < 3; i++) {
            double error = (double)cost_error((Cost){ .squares = sites[i].squares }, all);

            relative_errors[i] += (sites[i].estimate / sites[i].bytes - 1) / n_runs;
            n_outside += fabs(sites[i].estimate - sites[i].bytes) > error;
        }
    }
    assert_true(fabs(relative_errors[0]) < 0.06);
    assert_true(fabs(relative_errors[1]) < 0.04);
    assert_true(fabs(relative_errors[2]) < 0.005);
    assert_in_range(n_outside, 0, 3 * n_runs / 20);
}

static void the_first_allocations_and_large_blocks_are_exact(void **state)
{
    Program program = start_program(1);
    Estimate first = {}, small = {}, large = {};

    for (uint64_t size = 1; size <= FIRST_SAMPLES; size++)
        allocate(&program, size, &first);
    for (int i = 0; i < 100000; i++)
        allocate(&program, i % 10000 ? 100 : 1 << 20, i % 10000 ? &small : &large);

    assert_true(first.estimate == first.bytes && first.squares == 0);
    assert_true(large.estimate == 10 << 20 && large.squares == 0);
    assert_true(small.squares > 0);
}

static void the_rate_of_samples_is_bounded(void **state)
{
    Program program = start_program(2);
    Estimate site = {};
    uint64_t before = 0;

    for (int i = 0; i < 4000000; i++) {
        if (i == 3000000)
            before = program.n_samples;
        allocate(&program, 4000, &site);
    }
    assert_in_range(program.n_samples - before, 400, 600);
}

static void a_block_is_absent_only_if_it_is_not_in_the_set(void **state)
{
    enum {
        N_BLOCKS = 1 << 19
    };
    static bool is_in[N_BLOCKS];
    static BlockSet set;
    uint64_t seed = 3, n_seen[3] = {};

    for (int i = 0; i < 4 * N_BLOCKS; i++) {
        uint32_t block = random_below(&seed, N_BLOCKS);
        uintptr_t address = 0x10000 + (uintptr_t)block * 4112;

        if (!is_in[block] && random_below(&seed, 3) == 0) {
            block_set_add(&set, address);
            is_in[block] = true;
            continue;
        }

        BlockPresence presence = block_set_remove(&set, address);
        assert_int_not_equal(presence, is_in[block] ? BLOCK_ABSENT : BLOCK_PRESENT);
        is_in[block] = false;
        n_seen[presence]++;
    }
    assert_true(n_seen[BLOCK_ABSENT] > 0 && n_seen[BLOCK_UNCERTAIN] > 0 &&
                n_seen[BLOCK_PRESENT] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_are_unbiased_and_within_their_error),
        cmocka_unit_test(the_first_allocations_and_large_blocks_are_exact),
        cmocka_unit_test(the_rate_of_samples_is_bounded),
        cmocka_unit_test(a_block_is_absent_only_if_it_is_not_in_the_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
