/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/sql-tables.h"

#include "client/analysis/command-line.h"
#include "client/analysis/cost.h"
#include "client/util/format.h"
#include "common/base/clock.h"
#include "common/base/text.h"

static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
    "CREATE TABLE recordings(id INTEGER PRIMARY KEY, number INT, uuid TEXT, host TEXT, command "
    "TEXT,"
    " started INT, ended INT, info TEXT);"
    "CREATE TABLE labels(recording INT REFERENCES recordings, name TEXT, value TEXT);"
    "CREATE TABLE processes(id INTEGER PRIMARY KEY, recording INT REFERENCES recordings,"
    " parent INT REFERENCES processes, pid INT, name TEXT, command TEXT, started INT, ended INT,"
    " uid INT, cgroup TEXT, directory TEXT, exit_status INT, user_time INT, system_time INT,"
    " queued_time INT, read_bytes INT, written_bytes INT, peak_rss INT);"
    "CREATE TABLE threads(id INTEGER PRIMARY KEY, process INT REFERENCES processes, tid INT,"
    " name TEXT, started INT, ended INT);"
    "CREATE TABLE binaries(id INTEGER PRIMARY KEY, path TEXT, identity TEXT, kernel INT);"
    "CREATE TABLE functions(id INTEGER PRIMARY KEY, binary INT REFERENCES binaries, name TEXT);"
    "CREATE TABLE frames(id INTEGER PRIMARY KEY, function INT REFERENCES functions, offset INT,"
    " file TEXT, line INT);"
    "CREATE TABLE stacks(id INTEGER PRIMARY KEY, parent INT REFERENCES stacks,"
    " frame INT REFERENCES frames);"
    "CREATE TABLE samples(id INTEGER PRIMARY KEY, recording INT REFERENCES recordings, time INT,"
    " cpu INT, event TEXT, weight INT, state TEXT, truncated INT, thread INT REFERENCES threads,"
    " stack INT REFERENCES stacks, guessed INT);"
    "CREATE VIEW named_samples AS SELECT s.id, s.recording, s.time, s.cpu, s.event, s.weight,"
    " s.state, s.truncated, s.stack, p.pid, p.name AS process, t.tid, t.name AS thread,"
    " b.path AS binary, n.name AS function, f.file, f.line FROM samples s"
    " LEFT JOIN threads t ON t.id = s.thread LEFT JOIN processes p ON p.id = t.process"
    " LEFT JOIN stacks k ON k.id = s.stack LEFT JOIN frames f ON f.id = k.frame"
    " LEFT JOIN functions n ON n.id = f.function LEFT JOIN binaries b ON b.id = n.binary;"
    "CREATE VIEW stack_frames AS WITH RECURSIVE up(stack, depth, node) AS ("
    " SELECT DISTINCT stack, 0, stack FROM samples WHERE stack IS NOT NULL UNION ALL"
    " SELECT up.stack, up.depth + 1, k.parent FROM up JOIN stacks k ON k.id = up.node"
    " WHERE k.parent IS NOT NULL)"
    " SELECT up.stack, up.depth, b.path AS binary, n.name AS function, f.file, f.line FROM up"
    " JOIN stacks k ON k.id = up.node JOIN frames f ON f.id = k.frame"
    " JOIN functions n ON n.id = f.function JOIN binaries b ON b.id = n.binary;";

typedef enum TableStatement {
    ADD_RECORDING,
    ADD_LABEL,
    ADD_PROCESS,
    ADD_THREAD,
    ADD_BINARY,
    ADD_FUNCTION,
    ADD_FRAME,
    ADD_STACK,
    ADD_SAMPLE,
    N_STATEMENTS,
} TableStatement;

static const char *const queries[N_STATEMENTS] = {
    [ADD_RECORDING] = "INSERT INTO recordings VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_LABEL] = "INSERT INTO labels VALUES(?, ?, ?)",
    [ADD_PROCESS] =
        ("INSERT INTO processes VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
    [ADD_THREAD] = "INSERT INTO threads VALUES(NULL, ?, ?, ?, ?, ?)",
    [ADD_BINARY] = "INSERT INTO binaries VALUES(NULL, ?, ?, ?)",
    [ADD_FUNCTION] = "INSERT INTO functions VALUES(NULL, ?, ?)",
    [ADD_FRAME] = "INSERT INTO frames VALUES(NULL, ?, ?, ?, ?)",
    [ADD_STACK] = "INSERT INTO stacks VALUES(NULL, ?, ?)",
    [ADD_SAMPLE] = "INSERT INTO samples VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

typedef struct Filler {
    sqlite3 *db;
    Profile *profile;
    sqlite3_stmt *statements[N_STATEMENTS];
    int failure;
    Texts texts;                 /* for the row that is being added */
    uint64_t processes, threads; /* of the recordings before this one */
    Interner frames;
    Map stacks; /* by parent and frame */
} Filler;

#define SQL_TIME(time) ((time) < 0 ? SQL_NULL : SQL_INT(time))

static void filler_done(Filler *filler)
{
    ARRAY_FOREACH(statement, filler->statements)
        sqlite3_finalize(*statement);
    texts_free(&filler->texts);
    interner_free(&filler->frames);
    map_free(&filler->stacks);
}

/* Most readers of SQLite fail on text that is not UTF-8. */
static const char *valid(Filler *filler, const char *text)
{
    VECTOR_PUSH(&filler->texts, text ? text_to_utf8(text) : NULL);
    return filler->texts.items[filler->texts.n - 1];
}

static void add(Filler *filler, TableStatement statement, const SqlValue *values, size_t n)
{
    filler->failure = filler->failure ?: sql_run(filler->statements[statement], values, n);
    texts_free(&filler->texts);
}

static void add_description(Filler *filler, const RecordingInfo *info)
{
    _cleanup_json_ json_object *json = info_to_json(info);
    _cleanup_free_ char *command = format_target(info);

    add(filler, ADD_RECORDING,
        SQL_VALUES(SQL_INT_OR_NULL(info->id), SQL_TEXT(valid(filler, info->uuid)),
                   SQL_TEXT(valid(filler, info->host)), SQL_TEXT(valid(filler, command)),
                   SQL_INT(info->started_usec), SQL_INT_OR_NULL(info->ended_usec),
                   SQL_TEXT(json_format(json))));
    json_object_object_foreach(info->labels, name, value)
        add(filler, ADD_LABEL,
            SQL_VALUES(SQL_INT(filler->profile->ids.n), SQL_TEXT(name),
                       SQL_TEXT(json_object_get_string(value))));
}

#define SQL_USAGE(row, member, unit) ((row) ? SQL_INT((row)->usage.member / (unit)) : SQL_NULL)

static void add_tasks(Filler *filler, const Recording *recording)
{
    VECTOR_FOREACH(process, &recording->processes) {
        _cleanup_free_ char *command = command_line_format(process);
        const UsageRow *used = process->usage ? &recording->usage.items[process->usage - 1] : NULL;

        add(filler, ADD_PROCESS,
            SQL_VALUES(SQL_INT(filler->profile->ids.n),
                       process->parent ? SQL_INT(filler->processes + process->parent) : SQL_NULL,
                       SQL_INT(process->pid), SQL_TEXT(valid(filler, process->name)),
                       SQL_TEXT(command), SQL_TIME(process->started), SQL_TIME(process->ended),
                       process->has_uid ? SQL_INT(process->uid) : SQL_NULL,
                       SQL_TEXT(valid(filler, process->cgroup)),
                       SQL_TEXT(valid(filler, process->directory)),
                       used && used->exit_status >= 0 ? SQL_INT(used->exit_status) : SQL_NULL,
                       SQL_USAGE(used, user_nsec, NSEC_PER_USEC),
                       SQL_USAGE(used, system_nsec, NSEC_PER_USEC),
                       SQL_USAGE(used, queued_nsec, NSEC_PER_USEC), SQL_USAGE(used, read_bytes, 1),
                       SQL_USAGE(used, written_bytes, 1), SQL_USAGE(used, peak_rss_bytes, 1)));
    }
    VECTOR_FOREACH(thread, &recording->threads)
        add(filler, ADD_THREAD,
            SQL_VALUES(SQL_INT(filler->processes + thread->process), SQL_INT(thread->tid),
                       SQL_TEXT(valid(filler, thread->name)), SQL_TIME(thread->started),
                       SQL_TIME(thread->ended)));
}

static uint32_t add_frame(Filler *filler, uint32_t frame)
{
    Profile *profile = filler->profile;
    uint64_t offset = profile_frame_offset(profile, frame);
    uint32_t known = interner_count(&filler->frames);
    size_t n;

    Frame place = profile->shows_inlined ? profile_frame_place(profile, frame)
                                         : *profile_frame_places(profile, frame, &n);
    _cleanup_free_ char *key = must_asprintf("%u %u %u", place.function, place.file, place.line);
    uint32_t id = intern(&filler->frames, offset, key);

    if (id > known)
        add(filler, ADD_FRAME,
            SQL_VALUES(SQL_INT(place.function), SQL_INT(offset),
                       SQL_TEXT(place.file ? valid(filler,
                                                   interner_text(&profile->names.files, place.file))
                                           : NULL),
                       SQL_INT_OR_NULL(place.line)));
    return id;
}

/* Gives each node that a sample needs its row, in STACKS. */
static void add_stacks(Filler *filler, uint32_t *stacks)
{
    const Segment *segment = &filler->profile->segment;
    _cleanup_free_ uint32_t *frames = must_calloc(segment->frames.n + 1, sizeof *frames);

    VECTOR_FOREACH(sample, &segment->samples)
        for (uint32_t id = sample->stack; id && !TAKE_VALUE(stacks[id], 1);)
            id = segment->nodes.items[id - 1].parent;

    for (size_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];

        if (!stacks[id])
            continue;
        frames[node->frame] = frames[node->frame] ?: add_frame(filler, node->frame);

        uint64_t key = map_key(stacks[node->parent], frames[node->frame]);
        if (!map_get(&filler->stacks, key)) {
            map_put(&filler->stacks, key, filler->stacks.n + 1);
            add(filler, ADD_STACK,
                SQL_VALUES(SQL_INT_OR_NULL(stacks[node->parent]), SQL_INT(frames[node->frame])));
        }
        stacks[id] = (uint32_t)map_get(&filler->stacks, key);
    }
}

static void add_samples(Filler *filler)
{
    const Profile *profile = filler->profile;
    _cleanup_free_ uint32_t *stacks = must_calloc(profile->segment.nodes.n + 1, sizeof *stacks);

    add_stacks(filler, stacks);
    VECTOR_FOREACH(sample, &profile->segment.samples)
        add(filler, ADD_SAMPLE,
            SQL_VALUES(SQL_INT(profile->ids.n), SQL_INT(sample->time), SQL_INT(sample->cpu),
                       SQL_TEXT(interner_text(&profile->events, sample->event)),
                       SQL_INT(sample->weight), SQL_TEXT(sample_state(sample)),
                       SQL_INT((sample->flags & SAMPLE_TRUNCATED) != 0),
                       sample->thread ? SQL_INT(filler->threads + sample->thread) : SQL_NULL,
                       SQL_INT_OR_NULL(stacks[sample->stack]),
                       SQL_INT((sample->flags & SAMPLE_GUESSED) != 0)));
}

static void add_names(Filler *filler, const Names *names)
{
    VECTOR_FOREACH(object, &names->objects)
        add(filler, ADD_BINARY,
            SQL_VALUES(SQL_TEXT(valid(filler, object->path)),
                       SQL_TEXT(*object->identity ? valid(filler, object->identity) : NULL),
                       SQL_INT(object_is_kernel(object))));
    VECTOR_FOREACH(function, &names->functions)
        add(filler, ADD_FUNCTION,
            SQL_VALUES(SQL_INT(function->object), SQL_TEXT(valid(filler, function->name))));
}

int tables_fill(sqlite3 *db, Profile *profile, Error *error)
{
    _cleanup_(filler_done) Filler filler = { db, profile, .failure = sql_exec(db, schema) };

    for (size_t i = 0; i < N_STATEMENTS; i++)
        filler.failure = filler.failure ?: sql_prepare(db, queries[i], &filler.statements[i]);

    profile->wants_all_events = profile->takes_several_events = profile->reads_wall_time = true;
    profile->detail = DETAIL_ALL | DETAIL_ARGUMENTS;
    while (filler.failure == 0 && profile_next_recording(profile)) {
        add_description(&filler, &profile->recording->info);
        add_tasks(&filler, profile->recording);
        while (filler.failure == 0 && profile_next_segment(profile))
            add_samples(&filler);
        filler.processes += profile->recording->processes.n;
        filler.threads += profile->recording->threads.n;
    }
    add_names(&filler, &profile->names);

    int r = filler.failure ?: sql_exec(db, "COMMIT");
    return r < 0 ? error_set(error, -EIO, "cannot write the tables: %s", strerror(-r))
                 : profile_result(profile, error);
}
