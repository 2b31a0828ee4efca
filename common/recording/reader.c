/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/reader.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/bounds.h"
#include "common/base/credentials.h"
#include "common/base/parse.h"
#include "common/recording/block.h"
#include "common/recording/checksum.h"
#include "common/recording/features.h"
#include "common/recording/file.h"

static int damaged(Error *error, const char *detail)
{
    return error_set(error, -EBADMSG, "the recording is damaged (%s); save or copy it again",
                     detail);
}

static const char *text(RecordingReader *reader, sqlite3_stmt *row, int column)
{
    return interner_text(&reader->strings,
                         intern(&reader->strings, 0, sql_column_text(row, column)));
}

static uint64_t u64(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static uint32_t u32(sqlite3_stmt *row, int column)
{
    return (uint32_t)u64(row, column);
}

static bool is_null(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

static int64_t time_value(sqlite3_stmt *row, int column)
{
    return is_null(row, column) ? TIME_UNKNOWN : sqlite3_column_int64(row, column);
}

static bool is_id(uint32_t id, size_t n)
{
    return id >= 1 && id <= n;
}

/* Each of these takes one row, and returns whether its ids are in order. */

static bool read_event(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.events,
                { text(reader, row, 1), text(reader, row, 2), u32(row, 3) });
    return u64(row, 0) == reader->recording.events.n && u32(row, 3) <= reader->recording.events.n &&
           reader->recording.events.n <= LIMIT_EVENTS;
}

static bool read_count(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.counts,
                { u32(row, 0), is_null(row, 1) ? ALL_CPUS : (int32_t)u32(row, 1),
                  time_value(row, 2), u64(row, 3), u64(row, 4), u64(row, 5) });
    return is_id(u32(row, 0), reader->recording.events.n) && u64(row, 1) <= CPU_NUMBER_MAX;
}

static bool read_problem(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.problems,
                { u32(row, 0), text(reader, row, 1), text(reader, row, 2) });
    return is_id(u32(row, 0), reader->recording.events.n);
}

static bool read_rate(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.rates,
                { u32(row, 0), time_value(row, 1), u64(row, 2), u64(row, 3), u64(row, 4) });
    return is_id(u32(row, 0), reader->recording.events.n);
}

static bool read_binary(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.binaries, { text(reader, row, 1), text(reader, row, 2),
                                               text(reader, row, 3), u32(row, 4), u32(row, 5) });
    return u64(row, 0) == reader->recording.binaries.n;
}

static bool read_program_header(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.program_headers,
                { u32(row, 0), u32(row, 1), u32(row, 2), u64(row, 3), u64(row, 4), u64(row, 5),
                  u64(row, 6), u64(row, 7) });
    return is_id(u32(row, 0), reader->recording.binaries.n);
}

static bool read_process(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.processes,
                { u32(row, 1), u32(row, 2), text(reader, row, 3), time_value(row, 4),
                  time_value(row, 5), !is_null(row, 6), u32(row, 6),
                  .cgroup = is_null(row, 7) ? NULL : text(reader, row, 7) });
    return u64(row, 0) == reader->recording.processes.n &&
           u32(row, 1) < reader->recording.processes.n;
}

static bool read_thread(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.threads, { u32(row, 1), u32(row, 2), text(reader, row, 3),
                                              time_value(row, 4), time_value(row, 5) });
    return u64(row, 0) == reader->recording.threads.n &&
           is_id(u32(row, 1), reader->recording.processes.n);
}

static bool read_late_name(RecordingReader *reader, sqlite3_stmt *row)
{
    map_put(&reader->late_names, u64(row, 0), intern(&reader->strings, 0, sql_column_text(row, 1)));
    return true;
}

static bool read_pause(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.pauses, { time_value(row, 0), time_value(row, 1) });
    return true;
}

static bool read_directory(RecordingReader *reader, sqlite3_stmt *row)
{
    if (!is_id(u32(row, 0), reader->recording.processes.n))
        return false;

    reader->recording.processes.items[u32(row, 0) - 1].directory = text(reader, row, 1);
    return true;
}

/* Two reports of one thread that overtake each other can leave a sum just below zero. */
static uint64_t amount(sqlite3_stmt *row, int column)
{
    return (uint64_t)MAX(sqlite3_column_int64(row, column), 0);
}

static bool read_usage(RecordingReader *reader, sqlite3_stmt *row)
{
    Recording *recording = &reader->recording;

    if (!is_id(u32(row, 0), recording->processes.n))
        return false;

    VECTOR_PUSH(&recording->usage, { u32(row, 0),
                                     is_null(row, 1) ? EXIT_STATUS_UNKNOWN : (uint8_t)u32(row, 1),
                                     { amount(row, 2), amount(row, 3), amount(row, 4),
                                       amount(row, 5), amount(row, 6), amount(row, 7) } });
    recording->processes.items[u32(row, 0) - 1].usage = (uint32_t)recording->usage.n;
    return true;
}

static bool read_history(RecordingReader *reader, sqlite3_stmt *row)
{
    VECTOR_PUSH(&reader->recording.history,
                { u32(row, 0), (int64_t)amount(row, 1), amount(row, 2), amount(row, 3) });
    return is_id(u32(row, 0), reader->recording.processes.n);
}

typedef struct TableReader {
    const char *query;
    bool (*read)(RecordingReader *reader, sqlite3_stmt *row);
    bool is_for_counts;
    const char *optional; /* the name of a table that a file may lack */
} TableReader;

static const TableReader detail_tables[] = {
    { "SELECT p.id, d.path FROM processes p JOIN directories d ON d.rowid = p.directory",
      .read = read_directory, .optional = "directories" },
    { "SELECT process, exit_status, user, system, queued, read_bytes, written_bytes, peak_rss"
      " FROM usage",
      .read = read_usage, .optional = "usage" },
    { "SELECT process, time, rss, queued FROM history ORDER BY rowid", .read = read_history,
      .optional = "history" },
};

static const TableReader tables[] = {
    { "SELECT id, name, unit, leader FROM events ORDER BY id", .read = read_event },
    { "SELECT event, cpu, max(time), value, enabled, running FROM counts"
      " GROUP BY cpu, event ORDER BY cpu, event",
      .read = read_count, .is_for_counts = true },
    { "SELECT event, status, reason FROM problems", .read = read_problem, .optional = "problems" },
    { "SELECT started, ended FROM pauses ORDER BY started", .read = read_pause,
      .optional = "pauses" },
    { "SELECT event, time, frequency, period, stack_bytes FROM rates", .read = read_rate },
    { "SELECT id, kind, identity, path, machine, elf_type FROM binaries ORDER BY id",
      .read = read_binary },
    { "SELECT binary, type, flags, offset, address, file_size, memory_size, alignment"
      " FROM program_headers",
      .read = read_program_header },
    { "SELECT id, parent, pid, name, started, ended, uid, cgroup FROM processes ORDER BY id",
      .read = read_process },
    { "SELECT id, process, tid, name, started, ended FROM threads ORDER BY id",
      .read = read_thread },
    { "SELECT id, name FROM late_names", .read = read_late_name, .optional = "late_names" },
};

static int check_tables(sqlite3 *db, Error *error)
{
    const char *table = checksums_find_damage(db);
    if (!table)
        return 0;

    _cleanup_free_ char *detail = must_asprintf("the table %s fails its checksum", table);
    return damaged(error, detail);
}

static int read_table(RecordingReader *reader, const TableReader *table, Error *error)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;

    if ((table->is_for_counts && !reader->recording.info.counts) ||
        (table->optional && !sql_has_table(reader->db, table->optional)))
        return 0;

    int r = sql_prepare(reader->db, table->query, &statement);
    while (r >= 0 && (r = sql_step(statement)) > 0)
        if (!table->read(reader, statement))
            return damaged(error, "a row refers to one that is missing");
    return r < 0 ? damaged(error, sqlite3_errmsg(reader->db)) : 0;
}

static int read_tables(RecordingReader *reader, Error *error)
{
    if (recording_file_get_info(reader->db, &reader->recording.info) < 0)
        return damaged(error, "its description is unreadable");

    _cleanup_json_ json_object *stored_labels = reader->recording.info.labels;
    reader->recording.info.labels = labels_mask(stored_labels);

    ARRAY_FOREACH(table, tables) {
        int r = read_table(reader, table, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int load_arguments(RecordingReader *reader, Error *error)
{
    _cleanup_statement_ sqlite3_stmt *row = NULL;

    int r = sql_prepare(reader->db, "SELECT id, arguments FROM processes", &row);
    while (r >= 0 && (r = sql_step(row)) > 0) {
        const char *bytes = sqlite3_column_blob(row, 1);
        size_t size = MIN(sqlite3_column_bytes(row, 1), LIMIT_ARGUMENT_BYTES);

        if (!bytes || size == 0 || !is_id(u32(row, 0), reader->recording.processes.n))
            continue;

        /* The file's writer may have masked less than we do. */
        _cleanup_free_ char *words = memcpy(must_calloc(size + 1, 1), bytes, size);
        Buffer masked = {};
        mask_command_line(words, size, &masked);
        VECTOR_PUSH(&reader->arguments, (char *)masked.items);

        ProcessRow *process = &reader->recording.processes.items[u32(row, 0) - 1];
        process->arguments = (const char *)masked.items;
        process->arguments_size = masked.n;
    }
    return r < 0 ? damaged(error, sqlite3_errmsg(reader->db)) : 0;
}

int reader_load_process_details(RecordingReader *reader, Error *error)
{
    ARRAY_FOREACH(table, detail_tables) {
        int r = read_table(reader, table, error);
        if (r < 0)
            return r;
    }
    return load_arguments(reader, error);
}

static int next_block(RecordingReader *reader, Error *error)
{
    int r = sql_step(reader->blocks);

    reader->has_block = r > 0;
    return r < 0 ? damaged(error, sqlite3_errmsg(reader->db)) : 0;
}

static int check_format(sqlite3 *db, Error *error)
{
    int64_t application, version;

    if (sql_integer(db, "PRAGMA application_id", &application) < 0 ||
        sql_integer(db, "PRAGMA user_version", &version) < 0)
        return damaged(error, sqlite3_errmsg(db));
    if (application != RECORDING_APPLICATION_ID)
        return error_set(error, -EMEDIUMTYPE, "an SQLite database, but not a profd recording");
    if (version > RECORDING_FORMAT_VERSION_MAX)
        return error_set(error, -EPROTONOSUPPORT,
                         "the recording has format version %" PRId64
                         ", newer than this program's %d; upgrade profctl",
                         version, RECORDING_FORMAT_VERSION_MAX);

    int r = features_check(db, error);
    return r < 0 && r != -EPROTONOSUPPORT ? damaged(error, sqlite3_errmsg(db)) : r;
}

/* The schema is input too: a view in place of a table could run for ever. */
static void distrust(sqlite3 *db)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(db, NULL);
}

static int open_database(const void *data, size_t size, sqlite3 **db)
{
    int r = sql_errno(sqlite3_open(":memory:", db));
    if (r < 0)
        return r;

    distrust(*db);
    sqlite3_limit(*db, SQLITE_LIMIT_LENGTH, (int)MIN(size, GIB));
    return sql_errno(sqlite3_deserialize(*db, "main", (unsigned char *)data, (int64_t)size,
                                         (int64_t)size, SQLITE_DESERIALIZE_READONLY));
}

int reader_open_memory(const void *data, size_t size, RecordingReader **ret, Error *error)
{
    static const char magic[] = "SQLite format 3";
    _cleanup_(reader_freep) RecordingReader *reader = NEW(RecordingReader);

    if (size >= strlen("PERFILE2") && memcmp(data, "PERFILE2", strlen("PERFILE2")) == 0)
        return error_set(
            error, -EMEDIUMTYPE,
            "a file of perf's, not a profd recording; convert it with 'profctl import'");
    if (size < sizeof magic || memcmp(data, magic, sizeof magic) != 0)
        return error_set(error, -EMEDIUMTYPE, "not a profd recording");

    int r = open_database(data, size, &reader->db);
    if (r < 0)
        return error_set(error, r, "cannot open the recording: %m");

    r = check_format(reader->db, error);
    if (r < 0)
        return r;
    r = read_tables(reader, error);
    if (r < 0)
        return r;
    r = check_tables(reader->db, error);
    if (r < 0)
        return r;

    if (sql_prepare(reader->db, "SELECT segment, data FROM blocks ORDER BY id", &reader->blocks) <
        0)
        return damaged(error, sqlite3_errmsg(reader->db));
    r = next_block(reader, error);
    if (r < 0)
        return r;

    int64_t last_time = 0;
    sql_integer(reader->db, "SELECT max(last_time) FROM blocks", &last_time);
    reader->recording.last_time = (uint64_t)MAX(last_time, 0);
    reader->recording.info.bytes = size;
    *ret = TAKE_PTR(reader);
    return 0;
}

int reader_open(int fd, RecordingReader **ret, Error *error)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_set_errno(error, "%m");
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EMEDIUMTYPE, "not a regular file");
    if (status.st_size == 0)
        return error_set(error, -EMEDIUMTYPE, "an empty file, not a profd recording");

    void *mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return error_set_errno(error, "cannot map the file: %m");

    int r = reader_open_memory(mapping, status.st_size, ret, error);
    if (r < 0) {
        munmap(mapping, status.st_size);
        return r;
    }

    (*ret)->mapping = mapping;
    (*ret)->mapping_size = status.st_size;
    return 0;
}

void reader_free(RecordingReader *reader)
{
    sqlite3_finalize(reader->blocks);
    sqlite3_close_v2(reader->db);
    if (reader->mapping)
        munmap(reader->mapping, reader->mapping_size);

    recording_done(&reader->recording);
    vector_free(&reader->plain);
    texts_free(&reader->arguments);
    interner_free(&reader->strings);
    map_free(&reader->late_names);
    free(reader);
}

static bool references_are_valid(const RecordingReader *reader, const Segment *segment)
{
    VECTOR_FOREACH(symbol, &segment->symbols)
        if (!is_id(symbol->binary, reader->recording.binaries.n))
            return false;
    VECTOR_FOREACH(frame, &segment->frames)
        if (!is_id(frame->binary, reader->recording.binaries.n))
            return false;
    VECTOR_FOREACH(sample, &segment->samples)
        if (sample->thread > reader->recording.threads.n ||
            !is_id(sample->event, reader->recording.events.n))
            return false;
    VECTOR_FOREACH(branch_stack, &segment->branch_stacks)
        if (!is_id(branch_stack->thread, reader->recording.threads.n))
            return false;
    return true;
}

static bool depth_is_valid(const Segment *segment)
{
    _cleanup_free_ uint16_t *depths = must_calloc(segment->nodes.n + 1, sizeof *depths);

    for (size_t id = 1; id <= segment->nodes.n; id++) {
        depths[id] = depths[segment->nodes.items[id - 1].parent] + 1;
        if (depths[id] > LIMIT_FRAMES)
            return false;
    }
    return true;
}

static uint32_t find_jit_binary(const Recording *recording)
{
    for (uint32_t id = 1; id <= recording->binaries.n; id++)
        if (streq(recording->binaries.items[id - 1].path, BINARY_PATH_JIT))
            return id;
    return 0;
}

/* Gives frames of JIT code the names that were stored after them. The others lose their number. */
static void apply_late_names(const RecordingReader *reader, Segment *segment)
{
    uint32_t jit_binary = reader->late_names.n > 0 ? find_jit_binary(&reader->recording) : 0;
    _cleanup_(map_free) Map symbols = {}; /* by the id of the name */

    VECTOR_FOREACH(frame, &segment->frames) {
        if (frame->symbol || frame->offset < LATE_NAME_OFFSET ||
            !streq(reader->recording.binaries.items[frame->binary - 1].kind, BINARY_KIND_MEMORY))
            continue;

        uint32_t name = (uint32_t)map_get(&reader->late_names, frame->offset - LATE_NAME_OFFSET);
        frame->offset = 0;
        if (!name || !jit_binary || segment->names.n > SEGMENT_NAME_BYTES_MAX / 2)
            continue;

        if (!map_get(&symbols, name))
            map_put(&symbols, name,
                    segment_add_symbol(segment, jit_binary, 0, 1,
                                       interner_text(&reader->strings, name)));
        *frame = (SegmentFrame){ jit_binary, (uint32_t)map_get(&symbols, name), 0 };
    }
}

int reader_next_segment(RecordingReader *reader, Segment *segment, Error *error)
{
    segment_clear(segment);
    if (!reader->has_block)
        return reader->samples_read == reader->recording.info.totals.samples &&
                       reader->branch_stacks_read == reader->recording.info.totals.branch_stacks
                   ? 0
                   : damaged(error, "samples are missing");

    for (uint64_t id = u64(reader->blocks, 0); reader->has_block && u64(reader->blocks, 0) == id;) {
        const void *data = sqlite3_column_blob(reader->blocks, 1);

        if (block_decompress(data, sqlite3_column_bytes(reader->blocks, 1), &reader->plain) < 0)
            return damaged(error, "a block of samples fails its checksum");
        if (block_decode(segment, reader->plain.items, reader->plain.n) < 0)
            return damaged(error, "a block of samples is malformed");

        int r = next_block(reader, error);
        if (r < 0)
            return r;
    }
    if (!references_are_valid(reader, segment) || !depth_is_valid(segment))
        return damaged(error, "a stack is malformed");

    apply_late_names(reader, segment);
    reader->samples_read += segment->samples.n;
    reader->branch_stacks_read += segment->branch_stacks.n;
    return 1;
}

static int copy_with_info(const RecordingReader *reader, FILE *stream)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    sqlite3_int64 size = 0;

    int r = sql_errno(sqlite3_open(":memory:", &db));
    if (r < 0)
        return r;

    distrust(db);
    unsigned char *bytes = sqlite3_serialize(reader->db, "main", &size, 0);
    if (!bytes)
        return -EFBIG;

    r = sql_errno(
        sqlite3_deserialize(db, "main", bytes, size, size,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
    if (r < 0)
        return r;

    /* The default would refuse to add a page to more than 1 GiB. */
    sqlite3_file_control(db, "main", SQLITE_FCNTL_SIZE_LIMIT, &(sqlite3_int64){ INT64_MAX });
    r = recording_file_put_info(db, &reader->recording.info);
    if (r < 0)
        return r;

    bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    return fwrite(bytes, size, 1, stream) == 1 ? 0 : negative_errno();
}

int reader_copy(const RecordingReader *reader, FILE *stream)
{
    _cleanup_(info_done) RecordingInfo stored = {};

    int r = recording_file_get_info(reader->db, &stored);
    if (r < 0)
        return r;

    /* SQLite holds at most 2 GiB in memory. Past that, the samples matter more than its state. */
    if (stored.state != reader->recording.info.state ||
        stored.exit_status != reader->recording.info.exit_status) {
        r = copy_with_info(reader, stream);
        if (r != -EFBIG)
            return r;
    }
    return fwrite(reader->mapping, reader->mapping_size, 1, stream) == 1 ? 0 : negative_errno();
}
