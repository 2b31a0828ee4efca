/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/writer.h"

#include "common/base/intern.h"
#include "common/recording/block.h"
#include "common/recording/features.h"
#include "common/recording/file.h"

/* Small pages: most tables hold a few rows, and blocks fill overflow pages of any size. */
#define PAGE_BYTES 1024
#define LOG_PAGES_MAX 1000

static const char schema[] =
    "CREATE TABLE info(id INTEGER PRIMARY KEY, json TEXT);"
    "CREATE TABLE events(id INTEGER PRIMARY KEY, name TEXT, unit TEXT, leader INT);"
    "CREATE TABLE rates(event INT, time INT, frequency INT, period INT, stack_bytes INT);"
    "CREATE TABLE counts(event INT, time INT, cpu INT, value INT, enabled INT, running INT);"
    "CREATE TABLE problems(event INT, status TEXT, reason TEXT);"
    "CREATE TABLE binaries(id INTEGER PRIMARY KEY, kind TEXT, identity TEXT, path TEXT,"
    " machine INT, elf_type INT);"
    "CREATE TABLE program_headers(binary INT, type INT, flags INT, offset INT, address INT,"
    " file_size INT, memory_size INT, alignment INT);"
    "CREATE TABLE processes(id INTEGER PRIMARY KEY, parent INT, pid INT, name TEXT, started INT,"
    " ended INT, uid INT, cgroup TEXT, arguments BLOB, directory INT);"
    "CREATE TABLE directories(id INTEGER PRIMARY KEY, path TEXT);"
    "CREATE TABLE usage(process INTEGER PRIMARY KEY, exit_status INT, user INT, system INT,"
    " queued INT, read_bytes INT, written_bytes INT, peak_rss INT);"
    "CREATE TABLE history(process INT, time INT, rss INT, queued INT);"
    "CREATE TABLE pauses(started INTEGER PRIMARY KEY, ended INT);"
    "CREATE TABLE threads(id INTEGER PRIMARY KEY, process INT, tid INT, name TEXT, started INT,"
    " ended INT);"
    "CREATE TABLE blocks(id INTEGER PRIMARY KEY, segment INT, first_time INT, last_time INT,"
    " samples INT, data BLOB);"
    "CREATE TABLE late_names(id INTEGER PRIMARY KEY, name TEXT);";

typedef enum Statement {
    ADD_EVENT,
    ADD_RATE,
    ADD_COUNT,
    ADD_PROBLEM,
    ADD_BINARY,
    ADD_PROGRAM_HEADER,
    ADD_PROCESS,
    ADD_THREAD,
    ADD_BLOCK,
    ADD_LATE_NAME,
    UPDATE_PROCESS,
    UPDATE_ARGUMENTS,
    UPDATE_THREAD,
    ADD_DIRECTORY,
    UPDATE_DIRECTORY,
    ADD_USAGE,
    MOVE_USAGE,
    ADD_HISTORY,
    PUT_PAUSE,
    N_STATEMENTS,
} Statement;

static const char *const queries[N_STATEMENTS] = {
    [ADD_EVENT] = "INSERT INTO events VALUES(NULL, ?, ?, ?)",
    [ADD_COUNT] = ("REPLACE INTO counts(rowid, event, time, cpu, value, enabled, running)"
                   " VALUES(?, ?, ?, ?, ?, ?, ?)"),
    [ADD_PROBLEM] = "INSERT INTO problems VALUES(?, ?, ?)",
    [ADD_RATE] = "INSERT INTO rates VALUES(?, ?, ?, ?, ?)",
    [ADD_BINARY] = "INSERT INTO binaries VALUES(NULL, ?, ?, ?, ?, ?)",
    [ADD_PROGRAM_HEADER] = "INSERT INTO program_headers VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_PROCESS] = "INSERT INTO processes VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_THREAD] = "INSERT INTO threads VALUES(NULL, ?, ?, ?, ?, ?)",
    [ADD_BLOCK] = "INSERT INTO blocks VALUES(NULL, ?, ?, ?, ?, ?)",
    [ADD_LATE_NAME] = "INSERT INTO late_names VALUES(?, ?)",
    [UPDATE_PROCESS] = "UPDATE processes SET name = ?, ended = ? WHERE id = ?",
    [UPDATE_ARGUMENTS] = "UPDATE processes SET arguments = ? WHERE id = ?",
    [UPDATE_THREAD] = "UPDATE threads SET name = ?, ended = ? WHERE id = ?",
    [ADD_DIRECTORY] = "INSERT INTO directories VALUES(NULL, ?)",
    [UPDATE_DIRECTORY] = "UPDATE processes SET directory = ? WHERE id = ?",
    [ADD_USAGE] = ("INSERT INTO usage VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE"
                   " SET exit_status = ifnull(?2, exit_status), user = user + ?3,"
                   " system = system + ?4, queued = queued + ?5, read_bytes = read_bytes + ?6,"
                   " written_bytes = written_bytes + ?7, peak_rss = max(peak_rss, ?8)"),
    [MOVE_USAGE] = "UPDATE usage SET process = ?, peak_rss = peak_rss * ? WHERE process = ?",
    [ADD_HISTORY] = "INSERT INTO history VALUES(?, ?, ?, ?)",
    [PUT_PAUSE] = "REPLACE INTO pauses VALUES(?, ?)",
};

struct RecordingWriter {
    sqlite3 *db;
    sqlite3_stmt *statements[N_STATEMENTS];
    int failure;
    bool has_script_frames;
    Interner directories; /* their ids are those of their rows */
    uint64_t segment;
    SegmentMark written;
    Buffer plain, compressed;
};

#define SQL_TIME(time) ((time) < 0 ? SQL_NULL : SQL_INT(time))

int writer_create(const char *path, bool live, RecordingWriter **ret)
{
    _cleanup_(writer_freep) RecordingWriter *writer = NEW(RecordingWriter);

    int r = recording_file_open(path, true, &writer->db);
    if (r < 0)
        return r;

    /* An empty file has nothing to lose, so it starts its write-ahead log without a journal or a
     * flush. */
    static const char start_log[] =
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;";
    _cleanup_free_ char *script =
        must_asprintf("PRAGMA page_size = %d; PRAGMA journal_mode = OFF; %s BEGIN;"
                      "PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                      PAGE_BYTES, live ? start_log : "", RECORDING_APPLICATION_ID,
                      RECORDING_FORMAT_VERSION, schema);
    r = sql_exec(writer->db, script);
    for (size_t i = 0; i < N_STATEMENTS && r == 0; i++)
        r = sql_prepare(writer->db, queries[i], &writer->statements[i]);
    if (r < 0)
        return r;

    writer->segment = 1;
    *ret = TAKE_PTR(writer);
    return 0;
}

void writer_free(RecordingWriter *writer)
{
    ARRAY_FOREACH(statement, writer->statements)
        sqlite3_finalize(*statement);
    sqlite3_close_v2(writer->db);
    interner_free(&writer->directories);
    vector_free(&writer->plain);
    vector_free(&writer->compressed);
    free(writer);
}

int writer_seal(RecordingWriter *writer)
{
    return sql_exec(writer->db, "COMMIT") ?: recording_file_seal(writer->db);
}

static uint32_t run(RecordingWriter *writer, Statement statement, const SqlValue *values, size_t n)
{
    if (writer->failure == 0)
        writer->failure = sql_run(writer->statements[statement], values, n);
    return (uint32_t)sqlite3_last_insert_rowid(writer->db);
}

uint32_t writer_add_event(RecordingWriter *writer, const EventRow *row)
{
    const char *feature = event_traits(event_row_kind(row))->feature;

    if (feature && writer->failure == 0)
        writer->failure = features_add(writer->db, feature);
    return run(writer, ADD_EVENT,
               SQL_VALUES(SQL_TEXT(row->name), SQL_TEXT(row->unit), SQL_INT_OR_NULL(row->leader)));
}

void writer_add_rate(RecordingWriter *writer, const RateRow *row)
{
    run(writer, ADD_RATE,
        SQL_VALUES(SQL_INT(row->event), SQL_TIME(row->time), SQL_INT(row->frequency),
                   SQL_INT(row->period), SQL_INT(row->stack_bytes)));
}

void writer_add_count(RecordingWriter *writer, const CountRow *row, uint32_t slot)
{
    run(writer, ADD_COUNT,
        SQL_VALUES(SQL_INT_OR_NULL(slot), SQL_INT(row->event), SQL_TIME(row->time),
                   row->cpu == ALL_CPUS ? SQL_NULL : SQL_INT(row->cpu), SQL_INT(row->value),
                   SQL_INT(row->enabled), SQL_INT(row->running)));
}

void writer_add_problem(RecordingWriter *writer, const ProblemRow *row)
{
    run(writer, ADD_PROBLEM,
        SQL_VALUES(SQL_INT(row->event), SQL_TEXT(row->status), SQL_TEXT(row->reason)));
}

uint32_t writer_add_binary(RecordingWriter *writer, const BinaryRow *row)
{
    if (binary_kind_is_script(row->kind) && writer->failure == 0 &&
        !TAKE_VALUE(writer->has_script_frames, true))
        writer->failure = features_add(writer->db, FEATURE_SCRIPT_FRAMES);
    return run(writer, ADD_BINARY,
               SQL_VALUES(SQL_TEXT(row->kind), SQL_TEXT(row->identity), SQL_TEXT(row->path),
                          SQL_INT(row->machine), SQL_INT(row->elf_type)));
}

void writer_add_program_header(RecordingWriter *writer, const ProgramHeaderRow *row)
{
    run(writer, ADD_PROGRAM_HEADER,
        SQL_VALUES(SQL_INT(row->binary), SQL_INT(row->type), SQL_INT(row->flags),
                   SQL_INT(row->offset), SQL_INT(row->address), SQL_INT(row->file_size),
                   SQL_INT(row->memory_size), SQL_INT(row->alignment)));
}

/* Returns zero for a NULL path. */
static uint32_t store_directory(RecordingWriter *writer, const char *path)
{
    uint32_t known = interner_count(&writer->directories);
    uint32_t id = path ? intern(&writer->directories, 0, path) : 0;

    if (id > known)
        run(writer, ADD_DIRECTORY, SQL_VALUES(SQL_TEXT(path)));
    return id;
}

uint32_t writer_add_process(RecordingWriter *writer, const ProcessRow *row)
{
    uint32_t directory = store_directory(writer, row->directory);

    return run(writer, ADD_PROCESS,
               SQL_VALUES(SQL_INT_OR_NULL(row->parent), SQL_INT(row->pid), SQL_TEXT(row->name),
                          SQL_TIME(row->started), SQL_TIME(row->ended),
                          row->has_uid ? SQL_INT(row->uid) : SQL_NULL, SQL_TEXT(row->cgroup),
                          row->arguments ? SQL_BLOB(row->arguments, row->arguments_size) : SQL_NULL,
                          SQL_INT_OR_NULL(directory)));
}

uint32_t writer_add_thread(RecordingWriter *writer, const ThreadRow *row)
{
    return run(writer, ADD_THREAD,
               SQL_VALUES(SQL_INT(row->process), SQL_INT(row->tid), SQL_TEXT(row->name),
                          SQL_TIME(row->started), SQL_TIME(row->ended)));
}

void writer_add_late_name(RecordingWriter *writer, uint32_t id, const char *name)
{
    run(writer, ADD_LATE_NAME, SQL_VALUES(SQL_INT(id), SQL_TEXT(name)));
}

void writer_update_process(RecordingWriter *writer, uint32_t id, const char *name, int64_t ended)
{
    if (id)
        run(writer, UPDATE_PROCESS, SQL_VALUES(SQL_TEXT(name), SQL_TIME(ended), SQL_INT(id)));
}

void writer_set_arguments(RecordingWriter *writer, uint32_t id, const Buffer *arguments)
{
    run(writer, UPDATE_ARGUMENTS,
        SQL_VALUES(SQL_BLOB(arguments->items, arguments->n), SQL_INT(id)));
}

void writer_set_directory(RecordingWriter *writer, uint32_t id, const char *directory)
{
    uint32_t stored = store_directory(writer, directory);

    run(writer, UPDATE_DIRECTORY, SQL_VALUES(SQL_INT(stored), SQL_INT(id)));
}

void writer_add_usage(RecordingWriter *writer, const UsageRow *row)
{
    const ResourceUsage *usage = &row->usage;

    run(writer, ADD_USAGE,
        SQL_VALUES(SQL_INT(row->process),
                   row->exit_status < 0 ? SQL_NULL : SQL_INT(row->exit_status),
                   SQL_INT(usage->user_nsec), SQL_INT(usage->system_nsec),
                   SQL_INT(usage->queued_nsec), SQL_INT(usage->read_bytes),
                   SQL_INT(usage->written_bytes), SQL_INT(usage->peak_rss_bytes)));
}

void writer_move_usage(RecordingWriter *writer, uint32_t from, uint32_t to, bool keeps_peak)
{
    run(writer, MOVE_USAGE, SQL_VALUES(SQL_INT(to), SQL_INT(keeps_peak), SQL_INT(from)));
}

void writer_add_history(RecordingWriter *writer, const HistoryRow *row)
{
    run(writer, ADD_HISTORY,
        SQL_VALUES(SQL_INT(row->process), SQL_INT(row->time), SQL_INT(row->rss_bytes),
                   SQL_INT(row->queued_nsec)));
}

void writer_put_pause(RecordingWriter *writer, const PauseRow *row)
{
    run(writer, PUT_PAUSE, SQL_VALUES(SQL_INT(row->started), SQL_TIME(row->ended)));
}

void writer_update_thread(RecordingWriter *writer, uint32_t id, const char *name, int64_t ended)
{
    if (id)
        run(writer, UPDATE_THREAD, SQL_VALUES(SQL_TEXT(name), SQL_TIME(ended), SQL_INT(id)));
}

void writer_add_block(RecordingWriter *writer, const Segment *segment)
{
    size_t n = segment->samples.n - writer->written.samples;
    if (n == 0 && segment->branch_stacks.n == writer->written.branch_stacks)
        return;

    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = writer->written.samples; i < segment->samples.n; i++) {
        first = MIN(first, segment->samples.items[i].time);
        last = MAX(last, segment->samples.items[i].time);
    }
    for (size_t i = writer->written.branch_stacks; i < segment->branch_stacks.n; i++) {
        first = MIN(first, segment->branch_stacks.items[i].time);
        last = MAX(last, segment->branch_stacks.items[i].time);
    }

    block_encode(segment, writer->written, &writer->plain);
    block_compress(&writer->plain, &writer->compressed);
    run(writer, ADD_BLOCK,
        SQL_VALUES(SQL_INT(writer->segment), SQL_INT(first), SQL_INT(last), SQL_INT(n),
                   SQL_BLOB(writer->compressed.items, writer->compressed.n)));
    writer->written = segment_mark(segment);
}

void writer_end_segment(RecordingWriter *writer)
{
    writer->segment++;
    writer->written = (SegmentMark){};
}

void writer_limit_log(RecordingWriter *writer, uint64_t bytes)
{
    sqlite3_wal_autocheckpoint(writer->db, (int)MIN(bytes / PAGE_BYTES + 1, LOG_PAGES_MAX));
}

uint64_t writer_size(RecordingWriter *writer)
{
    int64_t pages = 0;

    sql_integer(writer->db, "PRAGMA page_count", &pages);
    return (uint64_t)pages * PAGE_BYTES;
}

int writer_commit(RecordingWriter *writer, const RecordingInfo *info)
{
    if (writer->failure == 0)
        writer->failure =
            recording_file_put_info(writer->db, info) ?: sql_exec(writer->db, "COMMIT; BEGIN");
    return writer->failure;
}
