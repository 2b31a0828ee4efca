/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <math.h>

#include "client/cli/commands/commands.h"
#include "client/formats/sql-tables.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "client/util/table.h"
#include "common/base/io.h"

/* Columns are aligned within this many rows, so that a long result needs little memory. */
#define ROWS_AT_ONCE 10000

static json_object *value_to_json(sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);

    if (type == SQLITE_INTEGER)
        return MUST(json_object_new_int64(sqlite3_column_int64(row, column)));
    if (type == SQLITE_FLOAT)
        return isfinite(sqlite3_column_double(row, column))
                   ? MUST(json_object_new_double(sqlite3_column_double(row, column)))
                   : NULL;
    return json_new_text((const char *)sqlite3_column_text(row, column));
}

/* A join can repeat a name. The later ones get a number, as SQLite gives them in a view. */
static void name_columns(sqlite3_stmt *statement, Interner *names)
{
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);

        intern(names, 0, name);
        for (int number = 1; interner_count(names) == (uint32_t)i; number++) {
            _cleanup_free_ char *other = must_asprintf("%s:%d", name, number);
            intern(names, 0, other);
        }
    }
}

static int next_row(sqlite3_stmt *statement)
{
    int r = sql_step(statement);

    for (int i = 0; r > 0 && i < sqlite3_column_count(statement); i++)
        if (sqlite3_column_type(statement, i) == SQLITE_BLOB)
            return -EILSEQ;
    return r;
}

static int print_as_json(sqlite3_stmt *statement)
{
    _cleanup_(interner_free) Interner names = {};
    const char *separator = "[";
    int r;

    name_columns(statement, &names);
    for (; (r = next_row(statement)) > 0; separator = ",\n") {
        _cleanup_json_ json_object *row = json_new_object();

        for (uint32_t i = 0; i < interner_count(&names); i++)
            json_set(row, interner_text(&names, i + 1), value_to_json(statement, (int)i));
        printf("%s%s", separator, json_format(row));
    }

    /* A partial result must not parse as a complete one. */
    if (r == 0)
        puts(*separator == '[' ? "[]" : "]");
    return r;
}

static int print_as_text(sqlite3_stmt *statement)
{
    int n = sqlite3_column_count(statement), r = next_row(statement);

    for (bool is_first = true; r > 0 || (r == 0 && is_first); is_first = false) {
        _cleanup_(table_done) Table table = { .is_never_cut = true };

        for (int i = 0; i < n; i++) {
            int type = sqlite3_column_type(statement, i);
            table_add_column(&table, is_first ? sqlite3_column_name(statement, i) : NULL,
                             type == SQLITE_INTEGER || type == SQLITE_FLOAT ? ALIGN_RIGHT
                                                                            : ALIGN_LEFT);
        }
        for (int rows = 0; r > 0 && rows < ROWS_AT_ONCE; rows++, r = next_row(statement))
            for (int i = 0; i < n; i++)
                table_add(&table, "%s", sql_column_text(statement, i));
        table_print(&table);
    }
    return r;
}

static int run_script(const Options *options, sqlite3 *db, const char *script, Error *error)
{
    while (*script) {
        _cleanup_statement_ sqlite3_stmt *statement = NULL;

        int r = sql_errno(sqlite3_prepare_v2(db, script, -1, &statement, &script));
        if (r == 0 && statement)
            r = sqlite3_column_count(statement) == 0 ? sql_step(statement)
                : options->json                      ? print_as_json(statement)
                                                     : print_as_text(statement);
        if (r == -EILSEQ)
            return error_set(error, r,
                             "the answer has a blob; put it in hex() or CAST(... AS TEXT)");
        if (r < 0)
            return error_set(error, -EIO,
                             "the query failed: %s; 'profctl sql --help' lists the tables",
                             sqlite3_errmsg(db));
    }
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_free_ char *input = NULL;

    if (!options->subject || !(streq(options->subject, "-") || strpbrk(options->subject, " \t\n(")))
        return error_set(error, -EINVAL, "give a query as the last argument, or - to read one");

    int r = streq(options->subject, "-") ? read_all(STDIN_FILENO, &input, NULL) : 0;
    if (r < 0)
        return error_set(error, -EIO, "cannot read the query: %s", strerror(-r));

    /* Without a name it is in memory, and spills to a temporary file. */
    if (sqlite3_open("", &db) != SQLITE_OK)
        return error_set(error, -EIO, "cannot make a database: %s", sqlite3_errmsg(db));

    r = select_recordings(options, &selection, error);
    if (r < 0)
        return r;

    profile_init(&profile, &selection, &diagnostics);
    r = tables_fill(db, &profile, error)
            ?: run_script(options, db, input ?: options->subject, error);
    if (r == 0)
        diagnose_quality(&profile.info, &diagnostics);
    return r;
}

const Command command_sql = {
    .name = "sql",
    .summary = "query a profile with SQL",
    .usage = "sql [RECORDING...] QUERY [OPTIONS]",
    .description =
        "Runs SQLite's SQL on a copy of the recordings in plain tables; - reads the query from\n"
        "standard input. Times are microseconds, and a clock's weights are nanoseconds.\n"
        "\n"
        "  samples        id recording time cpu event weight state truncated thread stack guessed\n"
        "  stacks         id parent frame\n"
        "  frames         id function offset file line\n"
        "  functions      id binary name\n"
        "  binaries       id path identity kernel\n"
        "  threads        id process tid name started ended\n"
        "  processes      id recording parent pid name command started ended uid cgroup directory "
        "exit_status user_time system_time queued_time read_bytes written_bytes "
        "peak_rss\n"
        "  recordings     id number uuid host command started ended info\n"
        "  labels         recording name value\n"
        "  named_samples  as samples, with pid process tid thread binary function file line\n"
        "  stack_frames   stack depth binary function file line",
    .examples = "  profctl sql 'SELECT event, function, sum(weight) FROM named_samples\n"
                "               GROUP BY 1, 2'\n"
                "  profctl sql build.profd 'SELECT cpu, sum(weight) FROM samples GROUP BY cpu'",
    .groups = OPTIONS_READING | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .subject = SUBJECT_LAST,
    .run = run,
};
