/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/prune.h"
#include "tests/unit/unit.h"

/* Adds a function with four cold lines: one of its own, one in an inlined call that ran, and two in
 * one that did not. */
static Instance *add_function(SourceProfile *profile, const char *name, uint64_t count)
{
    Instance *function =
        source_profile_instance(profile, NULL, 0, &(SourceFunction){ name, .file = "" });
    Instance *warm =
        source_profile_instance(profile, function, 3, &(SourceFunction){ "w", .file = "" });
    Instance *cold =
        source_profile_instance(profile, function, 4, &(SourceFunction){ "c", .file = "" });

    instance_add_count(function, 1, 0);
    instance_add_count(function, 2, count);
    instance_add_call(profile, function, (CallCount){ 5, "callee", count });
    instance_add_count(warm, 1, count);
    instance_add_count(warm, 2, 0);
    instance_add_count(cold, 1, 0);
    instance_add_count(cold, 2, 0);
    return function;
}

static void assert_whole(const Instance *function)
{
    assert_int_equal(function->lines.n, 3);
    assert_int_equal(function->inlined.n, 2);
    assert_int_equal(function->inlined.items[0]->lines.n, 2);
    assert_int_equal(function->inlined.items[1]->lines.n, 2);
}

static void assert_only_what_ran(const Instance *function, uint64_t count)
{
    assert_int_equal(function->lines.n, 2);
    assert_int_equal(function->lines.items[0].count, count);
    assert_string_equal(function->lines.items[1].calls[0].target, "callee");
    assert_int_equal(function->inlined.n, 1);
    assert_int_equal(function->inlined.items[0]->lines.n, 1);
    assert_int_equal(function->inlined.items[0]->lines.items[0].count, count);
}

static void the_busiest_functions_keep_their_cold_lines(void **state)
{
    _cleanup_(source_profile_done) SourceProfile profile = {};
    Instance *idle = add_function(&profile, "a", 10);
    Instance *busy = add_function(&profile, "b", 1000);

    source_profile_finish(&profile);
    prune_cold_lines(&profile, 8);
    assert_whole(idle);
    assert_whole(busy);

    prune_cold_lines(&profile, 7);
    assert_only_what_ran(idle, 10);
    assert_whole(busy);

    prune_cold_lines(&profile, 3);
    assert_only_what_ran(busy, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_busiest_functions_keep_their_cold_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
