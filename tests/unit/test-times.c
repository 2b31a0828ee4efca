/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/times.h"
#include "tests/unit/unit.h"

/* From date(1): 2026-12-25 14:00 in Berlin. */
#define AFTERNOON (UINT64_C(1798203600) * USEC_PER_SEC)
#define HOUR (3600 * USEC_PER_SEC)
#define NOW (AFTERNOON + 2 * HOUR)

static uint64_t timestamp(const char *text)
{
    uint64_t usec = 0;
    Error error;

    if (parse_timestamp(text, NOW, &usec, &error) < 0)
        fail_msg("%s", error.message);
    return usec;
}

static void durations_read_as_people_type_them(void **state)
{
    static const char *const same[] = { "5400",   "5400s",       "90m",         "1.5h",     "1h30m",
                                        "90 MIN", " 1.5 Hours ", "1 hr 30 min", "5400000ms" };
    static const char *const bad[] = { "",     "0",       "-1",  "h",     "1h 30",
                                       "1,5h", "1 month", "1e3", "99999w" };
    uint64_t usec;
    Error error;

    ARRAY_FOREACH(text, same) {
        assert_int_equal(parse_duration(*text, &usec, &error), 0);
        assert_int_equal(usec, 3 * HOUR / 2);
    }
    ARRAY_FOREACH(text, bad)
        assert_true(parse_duration(*text, &usec, &error) < 0);
}

static void one_moment_has_many_spellings(void **state)
{
    static const char *const same[] = {
        "2026-12-25 14:00",
        "2026-12-25T14:00:00",
        "2026-12-25t13:00:00.000z",
        "2026/12/25 14:00",
        "25.12.2026 14:00",
        "25/12/2026 14:00",
        "12/25/2026 2:00 PM",
        "25 dec 2026 14:00",
        "December 25, 2026, 2pm",
        "2026-12-25 08:00 -05:00",
        "2026-12-25 13:00 UTC",
        "14:00",
        " Today  14:00\r\n",
        "2 hours",
        "2h ago",
        "-2h",
        "7200",
        "@1798203600",
    };

    ARRAY_FOREACH(text, same)
        assert_int_equal(timestamp(*text), AFTERNOON);
    assert_int_equal(timestamp("2026-12-25"), AFTERNOON - 14 * HOUR);
    assert_int_equal(timestamp("yesterday"), AFTERNOON - 38 * HOUR);
    assert_int_equal(timestamp("now"), NOW);
}

static void a_doubtful_moment_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        { "01/02/2026", "day or the month" },
        { "20261225", "YYYY-MM-DD" },
        { "2026-02-30", "calendar" },
        { "2026-03-29 02:30", "calendar" },
        { "2026-10-25 02:30", "went back" },
        { "26-12-25", "not a time" },
        { "soon", "not a time" },
        { "", "not a time" },
    };
    uint64_t usec;
    Error error;

    ARRAY_FOREACH(one, cases) {
        assert_int_equal(parse_timestamp((*one)[0], NOW, &usec, &error), -EINVAL);
        assert_non_null(strstr(error.message, (*one)[1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_read_as_people_type_them),
        cmocka_unit_test(one_moment_has_many_spellings),
        cmocka_unit_test(a_doubtful_moment_is_refused_with_its_cause),
    };

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
