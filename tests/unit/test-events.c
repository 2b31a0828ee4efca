/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The syntax of events, and their codes on processors that we lack. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/analysis/counter-ratios.h"
#include "common/base/cgroup-name.h"
#include "common/base/io.h"
#include "daemon/server/plan/branches.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/server/plan/rings.h"
#include "tests/unit/unit.h"

#define BIG_TYPE 4
#define LITTLE_TYPE 10

static char directory[] = "/tmp/profd-pmus-XXXXXX";
static CorePmus pmus;
static Plan plan;
static Error error;

/* An Alder Lake with a sparse list of CPUs, and a memory controller. */
static const char *const files[][2] = {
    { "cpu_core/type", "4" },
    { "cpu_core/cpus", "0-1,6" },
    { "cpu_core/format/event", "config:0-7,32-35" },
    { "cpu_core/format/umask", "config:8-15" },
    { "cpu_core/format/inv", "config:23" },
    { "cpu_core/format/ldlat", "config1:0-15" },
    { "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
    { "cpu_atom/type", "10" },
    { "cpu_atom/caps/pmu_name", "alderlake_hybrid" },
    { "cpu_atom/cpus", "2-3,9" },
    { "cpu_atom/format/event", "config:0-7" },
    { "cpu_atom/format/umask", "config:8-15" },
    { "uncore_imc/type", "20" },
    { "uncore_imc/cpumask", "0" },
};

static int make_machine(void **state)
{
    assert_non_null(mkdtemp(directory));
    ARRAY_FOREACH(file, files) {
        _cleanup_free_ char *path = must_asprintf("%s/%s", directory, (*file)[0]);
        _cleanup_free_ char *parent = MUST(strndup(path, strrchr(path, '/') - path));

        assert_int_equal(make_directories(parent, 0700), 0);
        _cleanup_(fclosep) FILE *out = fopen(path, "w");
        fprintf(MUST(out), "%s\n", (*file)[1]);
    }
    pmus_read(directory, &pmus);
    return setenv("LIBPFM_FORCE_PMU", "skl", true);
}

static int remove_machine(void **state)
{
    ARRAY_FOREACH(file, files) {
        _cleanup_free_ char *path = must_asprintf("%s/%s", directory, (*file)[0]);

        while (remove(path) == 0 && !streq(path, directory))
            *strrchr(path, '/') = '\0';
    }
    return access(directory, F_OK) == 0;
}

static const EventCode *codes_of(const char *text)
{
    assert_int_equal(resolve_events(&pmus, text, &plan, &error), 0);
    return plan.events->codes;
}

static void assert_refused(const char *text, const char *cause)
{
    assert_int_equal(resolve_events(&pmus, text, &plan, &error), -EINVAL);
    assert_non_null(strstr(error.message, cause));
}

static void a_generic_event_names_each_kind_of_core(void **state)
{
    const EventCode *codes = codes_of("instructions");
    const uint8_t kinds[] = { 0, 0, 1, 1, 0, 0, 0, 0, 0, 1 };

    assert_int_equal(plan.n_kinds, 2);
    assert_memory_equal(plan.kind_of_cpu, kinds, sizeof kinds);
    assert_int_equal(codes[0].config[0], 0x400000001);
    assert_int_equal(codes[1].config[0], 0xa00000001);
    assert_int_equal(codes_of("LLC-store-misses")[1].config[0], 0xa00010102);
    assert_int_equal(codes_of("page-faults")[1].config[0], PERF_COUNT_SW_PAGE_FAULTS);

    codes = codes_of("cpu_atom/cycles/u");
    assert_true(!codes[0].exists && codes[1].exists && plan.events->modifiers.exclude_kernel);
}

static void terms_go_where_the_pmu_says(void **state)
{
    const EventCode *codes = codes_of("cpu/event=0xC4,umask=0x20/");

    assert_true(codes[0].type == BIG_TYPE && codes[1].type == LITTLE_TYPE);
    assert_true(codes[0].config[0] == 0x20c4 && codes[1].config[0] == 0x20c4);
    assert_int_equal(codes_of("cpu_core/event=0x1c4,inv/")->config[0], 0x1008000c4);
    assert_int_equal(codes_of("r1a8")[1].config[0], 0x1a8);

    codes = codes_of("cpu/mem-loads,ldlat=30/pp");
    assert_true(codes[0].config[0] == 0x1cd && codes[0].config[1] == 30 && !codes[1].exists);
    assert_int_equal(plan.events->modifiers.precision, 2);

    assert_refused("cpu_atom/event=0x1c4/", "does not fit its 8 bits");
    assert_refused("cpu_atom/inv/", "no term or event 'inv'");
    assert_refused("uncore_imc/event=1/", "other users' work");
}

static void libpfm_knows_the_models_names(void **state)
{
#ifndef __x86_64__
    skip();
#endif
    assert_int_equal(codes_of("br_inst_retired.near_taken:u")->config[0], 0x20c4);
    assert_true(plan.events->modifiers.exclude_kernel && !plan.events->codes[1].exists);
    assert_int_equal(codes_of("skl::UOPS_ISSUED:ANY:c=1:i")->config[0], 0x180010e);
    assert_refused("BR_INST_RETIRED:NEAR_TAKEN:t", "other thread");
    assert_refused("br_inst_retired.nothing", "lists its forms");

    /* Only libpfm knows the large cores here, and only the kernel the small ones. */
    assert_int_equal(taken_branch_code(&pmus, 0), 0x20c4);
    assert_int_equal(taken_branch_code(&pmus, 1), 0xc0c4);
}

static void spaces_case_and_group_letters_change_nothing(void **state)
{
    static const char *const names[] = { "cycles", "CS", "r1a8", "cpu/event=1,umask=2/", "a.b:c" };
    uint64_t seed = 4;

    for (int round = 0; round < 500; round++) {
        _cleanup_vector_ EventList grouped = {}, plain = {};
        const char *a = names[random_below(&seed, ELEMENTSOF(names))];
        const char *b = names[random_below(&seed, ELEMENTSOF(names))];
        const char *letters = (const char *[]){ "u", "k", "upp", "D" }[random_below(&seed, 4)];
        int n = (int)random_below(&seed, 3);
        _cleanup_free_ char *spaced =
            must_asprintf("%*s{%*s%s%*s,\t%s} : %s\r\n", n, "", n, "", a, n, "", b, letters);
        _cleanup_free_ char *clean = must_asprintf("%s:%s,%s:%s", a, letters, b, letters);

        assert_int_equal(event_list_parse(spaced, &grouped, &error), 0);
        assert_int_equal(event_list_parse(clean, &plain, &error), 0);
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(grouped.items[i].group, 1);
            assert_string_equal(grouped.items[i].name, plain.items[i].name);
            assert_string_equal(grouped.items[i].terms, plain.items[i].terms);
            assert_memory_equal(&grouped.items[i].modifiers, &plain.items[i].modifiers,
                                sizeof(EventModifiers));
        }
    }
}

static void add_counter(CounterSet *set, const char *name, uint32_t group, uint64_t value,
                        uint64_t running)
{
    VECTOR_PUSH(&set->events, { .name = must_strdup(name), .group = group });
    VECTOR_PUSH(&set->rows, { (uint32_t)set->events.n, ALL_CPUS, 0, value, 100, running });
}

static void a_ratio_pairs_like_with_like(void **state)
{
    _cleanup_(counter_set_done) CounterSet set = {};

    add_counter(&set, "branches:k", 0, 7, 100);
    add_counter(&set, "branch-misses:u", 0, 10, 50);
    add_counter(&set, "branches:u", 0, 100, 25);
    add_counter(&set, "L1-dcache-load-misses", 1, 30, 10);
    add_counter(&set, "L1-dcache-loads", 0, 1, 100);
    add_counter(&set, "L1-dcache-stores", 1, 7, 10);
    add_counter(&set, "L1-dcache-loads", 1, 120, 10);
    add_counter(&set, "cache-misses", 0, 5, 100);
    counter_set_compute_values(&set, NULL);

    _cleanup_free_ Ratio *ratios = ratios_make(&set, 1);
    assert_float_equal(ratios[1].value, 0.05, 1e-6);
    assert_float_equal(ratios[3].value, 0.25, 1e-6);
    assert_true(ratios[1].is_estimate && !ratios[3].is_estimate && !ratios[7].key);
}

static void each_cpu_is_scaled_by_itself(void **state)
{
    _cleanup_(counter_set_done) CounterSet set = {};

    VECTOR_PUSH(&set.events, { .name = must_strdup("cycles") });
    VECTOR_PUSH(&set.rows, { 1, 0, 0, 1000, 100, 100 });
    VECTOR_PUSH(&set.rows, { 1, 5, 0, 10, 100, 10 });
    VECTOR_PUSH(&set.rows, { 1, 7, 0, 0, 200, 0 });
    counter_set_compute_values(&set, NULL);
    assert_int_equal(set.counters.items->value, (1000 + 100) * 2);
    assert_float_equal(set.counters.items->running, 110.0 / 400, 1e-6);
}

static void a_cgroup_belongs_to_its_outermost_unit(void **state)
{
    const char *name = "/user.slice/user-7.slice/user@7.service/app.slice/_cpu.scope/x";
    _cleanup_free_ char *unit = cgroup_name_unit(name), *none = cgroup_name_unit("/a.slice/b");

    assert_string_equal(unit, "user@7.service");
    assert_null(none);
    assert_true(cgroup_name_is_in_unit(name, "cpu.scope") &&
                cgroup_name_is_in_unit(name, "app.slice"));
    assert_true(cgroup_name_is_within(name, "/") && cgroup_name_is_within("/a/b", "/a"));
    assert_false(cgroup_name_is_within("/ab", "/a") || cgroup_name_is_in_unit(name, "7.service"));
}

static void without_bpf_one_user_fits_18_recordings_on_256_cpus(void **state)
{
    uint64_t left = 4 * GIB, last_stack_bytes = DEFAULT_PERF_STACK_BYTES;

    for (int i = 0; i < 18; i++) {
        _cleanup_free_ Job *job = NEW(Job);

        job->plan.n_events = 1;
        job->plan.events[0].frequency = DEFAULT_FREQUENCY;
        job->plan.stack_bytes = DEFAULT_PERF_STACK_BYTES;

        uint64_t bytes = rings_choose_sizes(job, 256, left);
        assert_in_range(bytes, 256 * job->sampler.ring_bytes, left);
        assert_in_range(job->plan.stack_bytes, 24 * KIB, last_stack_bytes);
        assert_in_range(job->sampler.wake_bytes, 1, job->sampler.ring_bytes / 2);
        assert_int_equal(job->plan.events[0].frequency, DEFAULT_FREQUENCY);
        last_stack_bytes = job->plan.stack_bytes;
        left -= bytes;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_generic_event_names_each_kind_of_core),
        cmocka_unit_test(terms_go_where_the_pmu_says),
        cmocka_unit_test(libpfm_knows_the_models_names),
        cmocka_unit_test(spaces_case_and_group_letters_change_nothing),
        cmocka_unit_test(a_ratio_pairs_like_with_like),
        cmocka_unit_test(each_cpu_is_scaled_by_itself),
        cmocka_unit_test(without_bpf_one_user_fits_18_recordings_on_256_cpus),
        cmocka_unit_test(a_cgroup_belongs_to_its_outermost_unit),
    };

    return cmocka_run_group_tests(tests, make_machine, remove_machine);
}
