/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/alloc.h"
#include "daemon/server/base/config.h"
#include "tests/unit/unit.h"

static Config config;
static Error error;

static int parse(const char *text)
{
    _cleanup_free_ char *copy = must_strdup(text);

    return config_parse("conf", copy, strlen(copy), &config, &error);
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
    _cleanup_free_ char *long_comments = must_asprintf(
        "#%01000d\nallow_group = 51000 #%01000d\nkeep_free = 2M ; %01000d\n", 0, 0, 0);
    const char *const forms[] = {
        "allow_group = 51000\nkeep_free = 2M\n",
        "# settings\rallow_group = 51000\rkeep_free = 2M",
        "\xef\xbb\xbf[Daemon] # \xe9\r\n\r\n\tAllow_Group\t=\t51000 \r\n  KEEP_FREE=2m#room\r\n",
        "allow_group = \"51000\" # builders\nkeep_free = '2 M'\n",
        "; settings\nallow_group: 51000\nallow_group = 51000\nkeep_free = 2M\n",
        long_comments,
    };

    ARRAY_FOREACH(form, forms) {
        assert_int_equal(parse(*form), 0);
        assert_int_equal(config.allow_group, 51000);
        assert_int_equal(config.keep_free, 2 * MIB);
    }
}

static void a_quoted_name_keeps_its_spaces_and_number_signs(void **state)
{
    assert_int_equal(parse("always_on_cgroup = \"/a #b\"\nallow_group =\nadmin_group = ''"), 0);
    assert_string_equal(config.always_on_cgroup, "/a #b");
    assert_int_equal(config.allow_group, NO_GROUP);
}

static void a_mistake_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        { "allow_group = #0", "a comment takes the place" },
        { "allow_group = ;0", "a comment takes the place" },
        { "admin_group = 5#1", "a comment takes the place" },
        { "allow_group = 1", "line 1 has named another" },
        { "allow_group =", "line 1 has named another" },
        { "admin_group = 1 2", "a known group" },
        { "admin_group = no-such-group", "a known group" },
        { "admin_group = \"1", "not closed" },
        { "admin_group = \"1\" 2", "after the closing quote" },
        { "[Daemon] admin_group = 1", "unknown setting" },
        { "colour = red", "unknown setting 'colour'" },
        { "keep_free", "NAME = VALUE" },
        { "keep_free = lots", "must be a size" },
        { "cpus_per_user = 0", "above 0" },
        { "log_level = loud", "info or debug" },
        /* Each of these would remove everything. */
        { "keep_for = 30", "with its unit" },
        { "keep_for = 6M", "with its unit" },
        { "stored_in_all = 10", "with its unit" },
        { "stored_in_all = 0%", "with its unit" },
        { "stored_per_user = 0G", "with its unit" },
        { "memory_per_user = 16", "with its unit" },
    };

    ARRAY_FOREACH(one, cases) {
        _cleanup_free_ char *text = must_asprintf("allow_group = 2\r\n\r%s\n", (*one)[0]);

        assert_int_equal(parse(text), -EINVAL);
        if (!startswith(error.message, "conf:3: ") || !strstr(error.message, (*one)[1]))
            fail_msg("%s: %s", (*one)[0], error.message);
    }
}

static void utf_16_is_refused_by_name(void **state)
{
    char little_endian[] = "#\0\n\0a\0=\0", big_endian[] = "\0#\0\n\0a\0=";

    assert_true(config_parse("conf", little_endian, 8, &config, &error) < 0);
    assert_true(config_parse("conf", big_endian, 8, &config, &error) < 0);
    assert_non_null(strstr(error.message, "UTF-16"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_quoted_name_keeps_its_spaces_and_number_signs),
        cmocka_unit_test(a_mistake_is_named_with_its_line),
        cmocka_unit_test(utf_16_is_refused_by_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
