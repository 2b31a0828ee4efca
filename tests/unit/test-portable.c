/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>

#include "client/pgo/portable/line-map.h"
#include "tests/unit/unit.h"

#define N_FUNCTIONS 12
#define LINES_PER_FUNCTION 20

static void parse(SourceCode *code, const char *text)
{
    source_code_parse(code, text, strlen(text));
}

static uint32_t hash_of(const char *text)
{
    _cleanup_(source_code_done) SourceCode code = {};

    parse(&code, text);
    assert_int_equal(code.lines.n, 1);
    return code.lines.items[0].hash;
}

static void only_code_counts_for_a_hash(void **state)
{
    const char *same[] = { "int  a=f( b );", "\xef\xbb\xbf\tint a = f(b); // c\r\n",
                           "/* c\n*/ int/**/a = f(b); \\\n\n" };

    ARRAY_FOREACH(text, same)
        assert_int_equal(hash_of(*text), hash_of("int a = f(b);"));
    assert_int_not_equal(hash_of("int a;"), hash_of("inta;"));
    assert_int_not_equal(hash_of("f(\"a b\");"), hash_of("f(\"ab\");"));
    assert_int_not_equal(hash_of("f(\"\\\"//\", a);"), hash_of("f(\"\\\"//\", b);"));
    assert_int_equal(hash_of("f('\"', 1'000); /* \n */"), hash_of("f('\"', 1'000);"));
}

/* Shipped profiles depend on it. The value is from `printf 'int a=1;' | xxhsum -H3`. */
static void the_hash_stays_as_it_is(void **state)
{
    assert_int_equal(hash_of("int a = 1;"), 0x4cb090);
}

static LineMatch find(const char *old_text, const char *new_text, uint32_t line, const char *name)
{
    _cleanup_(source_code_done) SourceCode old = {}, new = {};
    _cleanup_(line_map_done) LineMap map;

    parse(&old, old_text);
    parse(&new, new_text);
    line_map_init(&map, &old.lines, &new);
    return name ? line_map_find_declaration(&map, line, name) : line_map_find(&map, line);
}

static void an_edited_line_is_followed_but_is_not_the_same(void **state)
{
    LineMatch match = find("a;\nb;\nc;\n", "\na;\nB;\nc;\n", 2, NULL);

    assert_int_equal(match.line, 3);
    assert_false(match.is_same);
    assert_int_equal(find("a;\nb;\nc;\n", "a;\nc;\n", 2, NULL).line, 0);
    assert_int_equal(find("a;\rb;\rc;\r", "a;\r\nx;\r\nb;\r\nc;\r\n", 2, NULL).line, 3);
}

static void an_edited_declaration_must_keep_its_name(void **state)
{
    const char *old = "x;\nint f(int a)\n{\n";

    assert_int_equal(find(old, "x;\nstatic int\nf(int a,\nint b)\n{\n", 2, "f").line, 3);
    assert_int_equal(find(old, "x;\nint f(long a)\n{\n", 2, "_ZN1n1fEi").line, 2);
    assert_int_equal(find(old, "x;\nint ff(int a)\n{\n", 2, "f").line, 0);
}

/* Half of the lines are such as all functions have. */
static void print_line(FILE *stream, uint32_t function, uint32_t line)
{
    static const char *const common[] = { "}", "break;", "return 0;" };

    if (line % 2 == 0)
        fprintf(stream, "f%u(%u);\n", function, line);
    else
        fprintf(stream, "%s\n", common[(function + line) % ELEMENTSOF(common)]);
}

/* With a SEED, the functions are shuffled and get new lines. NUMBERS has where each line went. */
static void make_source(SourceCode *code, uint64_t *seed, uint32_t *numbers)
{
    _cleanup_free_ char *text = NULL;
    uint32_t order[N_FUNCTIONS] = {}, number = 0;
    size_t size;

    for (uint32_t i = 0; i < N_FUNCTIONS; i++) {
        uint32_t other = seed ? random_below(seed, i + 1) : i;

        order[i] = order[other];
        order[other] = i;
    }

    FILE *stream = MUST(open_memstream(&text, &size));
    ARRAY_FOREACH(function, order)
        for (uint32_t line = 0; line < LINES_PER_FUNCTION; line++) {
            for (; seed && line % 2 == 0 && random_below(seed, 4) == 0; number++)
                fprintf(stream, random_below(seed, 2) ? "// %u\n" : "added(%u);\n", number);
            print_line(stream, *function, line);
            numbers[*function * LINES_PER_FUNCTION + line] = ++number;
        }
    fclose(stream);
    parse(code, text);
}

static void every_line_is_found_after_moves_and_insertions(void **state)
{
    uint32_t numbers[N_FUNCTIONS * LINES_PER_FUNCTION];
    _cleanup_(source_code_done) SourceCode old = {};
    uint64_t seed = 1;

    make_source(&old, NULL, numbers);
    for (int trial = 0; trial < 300; trial++) {
        _cleanup_(source_code_done) SourceCode new = {};
        _cleanup_(line_map_done) LineMap map;

        make_source(&new, &seed, numbers);
        line_map_init(&map, &old.lines, &new);
        for (uint32_t i = 0; i < ELEMENTSOF(numbers); i++) {
            assert_int_equal(line_map_find(&map, i + 1).line, numbers[i]);
            assert_true(line_map_find(&map, i + 1).is_same);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_code_counts_for_a_hash),
        cmocka_unit_test(the_hash_stays_as_it_is),
        cmocka_unit_test(an_edited_line_is_followed_but_is_not_the_same),
        cmocka_unit_test(an_edited_declaration_must_keep_its_name),
        cmocka_unit_test(every_line_is_found_after_moves_and_insertions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
