/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/info.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/credentials.h"
#include "common/base/cursor.h"
#include "common/base/parse.h"
#include "common/base/text.h"
#include "common/events/syntax.h"

#define UUID_BYTES 16
#define UUID_VERSION_RANDOM 4
#define UUID_VERSION_CUSTOM 8

static const char *const state_names[] = {
    [RECORDING_RUNNING] = "running",
    [RECORDING_DONE] = "done",
    [RECORDING_INTERRUPTED] = "interrupted",
    [RECORDING_TRUNCATED] = "truncated",
};

typedef struct Field {
    const char *key;
    enum {
        FIELD_TEXT,
        FIELD_INTEGER,
        FIELD_SECONDS, /* nanoseconds in memory, and whole microseconds in JSON */
        FIELD_BOOLEAN,
    } type;
    size_t offset, size;
} Field;

#define FIELD(key, type, member)                                                                   \
    {                                                                                              \
        key, type, offsetof(RecordingInfo, member), sizeof(((RecordingInfo *)0)->member)           \
    }

static const Field fields[] = {
    FIELD("uuid", FIELD_TEXT, uuid),
    FIELD("owner", FIELD_INTEGER, owner),
    FIELD("account", FIELD_INTEGER, account),
    FIELD("pinned", FIELD_BOOLEAN, is_pinned),
    FIELD("paused", FIELD_BOOLEAN, is_paused),
    FIELD("limit", FIELD_TEXT, limit),
    FIELD("startedUsec", FIELD_INTEGER, started_usec),
    FIELD("endedUsec", FIELD_INTEGER, ended_usec),
    FIELD("bytes", FIELD_INTEGER, bytes),
    FIELD("host", FIELD_TEXT, host),
    FIELD("kernel", FIELD_TEXT, kernel),
    FIELD("architecture", FIELD_TEXT, architecture),
    FIELD("scope", FIELD_TEXT, scope),
    FIELD("method", FIELD_TEXT, method),
    FIELD("pid", FIELD_INTEGER, pid),
    FIELD("cpuCount", FIELD_INTEGER, cpu_count),
    FIELD("cpus", FIELD_TEXT, cpus),
    FIELD("cgroup", FIELD_TEXT, cgroup),
    FIELD("unit", FIELD_TEXT, unit),
    FIELD("alwaysOn", FIELD_BOOLEAN, is_always_on),
    FIELD("counts", FIELD_BOOLEAN, counts),
    FIELD("perCpu", FIELD_BOOLEAN, per_cpu),
    FIELD("commandUsec", FIELD_INTEGER, command_usec),
    FIELD("event", FIELD_TEXT, event),
    FIELD("frequency", FIELD_INTEGER, frequency),
    FIELD("period", FIELD_INTEGER, period),
    FIELD("callGraph", FIELD_TEXT, call_graph),
    FIELD("stackBytes", FIELD_INTEGER, stack_bytes),
    FIELD("askedStackBytes", FIELD_INTEGER, asked_stack_bytes),
    FIELD("askedFrequency", FIELD_INTEGER, asked_frequency),
    FIELD("branches", FIELD_TEXT, branches),
    FIELD("kernelSymbols", FIELD_BOOLEAN, kernel_symbols),
    FIELD("samples", FIELD_INTEGER, totals.samples),
    FIELD("truncatedStacks", FIELD_INTEGER, totals.truncated_stacks),
    FIELD("unfollowedStacks", FIELD_INTEGER, totals.unfollowed_stacks),
    FIELD("guessedStacks", FIELD_INTEGER, totals.guessed_stacks),
    FIELD("interpreterSamples", FIELD_INTEGER, totals.interpreter_samples),
    FIELD("missedScriptStacks", FIELD_INTEGER, totals.missed_script_stacks),
    FIELD("unknownInterpreterSamples", FIELD_INTEGER, totals.unknown_interpreter_samples),
    FIELD("unattributed", FIELD_INTEGER, totals.unattributed),
    FIELD("lostRingFull", FIELD_INTEGER, totals.lost_ring_full),
    FIELD("lostRateLimit", FIELD_INTEGER, totals.lost_rate_limit),
    FIELD("lostSideband", FIELD_INTEGER, totals.lost_sideband),
    FIELD("shortenedStacks", FIELD_INTEGER, totals.shortened_stacks),
    FIELD("thinnedSamples", FIELD_INTEGER, totals.thinned_samples),
    FIELD("throttles", FIELD_INTEGER, totals.throttles),
    FIELD("missedBinaries", FIELD_INTEGER, totals.missed_binaries),
    FIELD("traces", FIELD_INTEGER, totals.branch_stacks),
    FIELD("branchEntries", FIELD_INTEGER, totals.branch_entries),
    FIELD("staleTraces", FIELD_INTEGER, totals.stale_branch_stacks),
    FIELD("lostTraces", FIELD_INTEGER, totals.lost_branch_stacks),
    FIELD("unreadTraces", FIELD_INTEGER, totals.unread_branch_stacks),
    FIELD("cpuSeconds", FIELD_SECONDS, totals.cpu_nsec),
    FIELD("sampledSeconds", FIELD_SECONDS, totals.sampled_nsec),
    FIELD("idleSamples", FIELD_INTEGER, totals.idle_samples),
    FIELD("idleSeconds", FIELD_SECONDS, totals.idle_nsec),
    FIELD("offCpuSamples", FIELD_INTEGER, totals.off_cpu_samples),
    FIELD("offCpuSeconds", FIELD_SECONDS, totals.off_cpu_nsec),
    FIELD("starvedEvents", FIELD_INTEGER, totals.starved_events),
    FIELD("stacklessSamples", FIELD_INTEGER, totals.stackless_samples),
    FIELD("pausedSeconds", FIELD_SECONDS, totals.paused_nsec),
    FIELD("lostUsage", FIELD_INTEGER, totals.lost_usage),
    FIELD("heapAllocations", FIELD_INTEGER, totals.heap.allocations),
    FIELD("heapAllocatedBytes", FIELD_INTEGER, totals.heap.bytes),
    FIELD("heapFrees", FIELD_INTEGER, totals.heap.frees),
    FIELD("heapPeakBytes", FIELD_INTEGER, totals.heap_peak_bytes),
    FIELD("heapLeakedBytes", FIELD_INTEGER, totals.heap_leaked_bytes),
    FIELD("heapPeakError", FIELD_INTEGER, totals.heap_peak_error),
    FIELD("heapLeakedError", FIELD_INTEGER, totals.heap_leaked_error),
    FIELD("unfollowedPrograms", FIELD_INTEGER, totals.unfollowed_programs),
    FIELD("syscalls", FIELD_INTEGER, totals.syscalls),
    FIELD("syscallErrors", FIELD_INTEGER, totals.syscall_errors),
    FIELD("lostTraced", FIELD_INTEGER, totals.lost_traced),
};

#define USAGE_FIELD(key, type, member)                                                             \
    {                                                                                              \
        key, type, offsetof(ResourceUsage, member), sizeof(uint64_t)                               \
    }

static const Field usage_fields[] = {
    USAGE_FIELD("userSeconds", FIELD_SECONDS, user_nsec),
    USAGE_FIELD("systemSeconds", FIELD_SECONDS, system_nsec),
    USAGE_FIELD("queuedSeconds", FIELD_SECONDS, queued_nsec),
    USAGE_FIELD("readBytes", FIELD_INTEGER, read_bytes),
    USAGE_FIELD("writtenBytes", FIELD_INTEGER, written_bytes),
    USAGE_FIELD("peakRssBytes", FIELD_INTEGER, peak_rss_bytes),
};

const char *recording_state_name(RecordingState state)
{
    return state_names[state];
}

void totals_add(RecordingTotals *sum, const RecordingTotals *more)
{
    sum->samples += more->samples;
    sum->truncated_stacks += more->truncated_stacks;
    sum->unfollowed_stacks += more->unfollowed_stacks;
    sum->guessed_stacks += more->guessed_stacks;
    sum->interpreter_samples += more->interpreter_samples;
    sum->missed_script_stacks += more->missed_script_stacks;
    sum->unknown_interpreter_samples += more->unknown_interpreter_samples;
    sum->unattributed += more->unattributed;
    sum->lost_ring_full += more->lost_ring_full;
    sum->lost_rate_limit += more->lost_rate_limit;
    sum->lost_sideband += more->lost_sideband;
    sum->shortened_stacks += more->shortened_stacks;
    sum->thinned_samples += more->thinned_samples;
    sum->throttles += more->throttles;
    sum->missed_binaries += more->missed_binaries;
    sum->branch_stacks += more->branch_stacks;
    sum->branch_entries += more->branch_entries;
    sum->stale_branch_stacks += more->stale_branch_stacks;
    sum->lost_branch_stacks += more->lost_branch_stacks;
    sum->unread_branch_stacks += more->unread_branch_stacks;
    sum->cpu_nsec += more->cpu_nsec;
    sum->sampled_nsec += more->sampled_nsec;
    sum->idle_samples += more->idle_samples;
    sum->idle_nsec += more->idle_nsec;
    sum->off_cpu_samples += more->off_cpu_samples;
    sum->off_cpu_nsec += more->off_cpu_nsec;
    sum->starved_events = MAX(sum->starved_events, more->starved_events);
    sum->stackless_samples += more->stackless_samples;
    sum->paused_nsec += more->paused_nsec;
    sum->has_usage &= more->has_usage;
    resource_usage_add(&sum->usage, &more->usage);
    sum->lost_usage += more->lost_usage;
    sum->heap.allocations += more->heap.allocations;
    sum->heap.bytes += more->heap.bytes;
    sum->heap.frees += more->heap.frees;
    sum->heap_peak_bytes += more->heap_peak_bytes;
    sum->heap_leaked_bytes += more->heap_leaked_bytes;
    sum->heap_peak_error += more->heap_peak_error;
    sum->heap_leaked_error += more->heap_leaked_error;
    sum->unfollowed_programs += more->unfollowed_programs;
    sum->syscalls += more->syscalls;
    sum->syscall_errors += more->syscall_errors;
    sum->lost_traced += more->lost_traced;
}

uint64_t totals_lost(const RecordingTotals *totals)
{
    return totals->lost_ring_full + totals->lost_rate_limit;
}

static uint64_t nearest_usec(uint64_t nsec)
{
    return nsec / NSEC_PER_USEC + (nsec % NSEC_PER_USEC >= NSEC_PER_USEC / 2);
}

/* Goes by the times as JSON holds them, so that it is the same before and after they are stored. */
double totals_coverage(const RecordingTotals *totals)
{
    uint64_t cpu_usec = nearest_usec(totals->cpu_nsec);

    if (cpu_usec == 0)
        return 0;
    return MIN(1, (double)nearest_usec(totals->sampled_nsec) / (double)cpu_usec);
}

static void format_uuid(uint8_t bytes[static UUID_BYTES], unsigned version, char *out)
{
    bytes[6] = (uint8_t)((bytes[6] & 0x0f) | version << 4);
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    for (size_t i = 0; i < UUID_BYTES; i++)
        out += sprintf(out, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
}

static void generate_uuid(char *out)
{
    uint8_t bytes[UUID_BYTES];

    arc4random_buf(bytes, sizeof bytes);
    format_uuid(bytes, UUID_VERSION_RANDOM, out);
}

void info_derive_uuid(RecordingInfo *info, const void *source, size_t size)
{
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(source, size));
    format_uuid(hash.digest, UUID_VERSION_CUSTOM, info->uuid);
}

void info_init(RecordingInfo *info)
{
    *info = (RecordingInfo){
        .command = json_new_array(),
        .labels = json_new_object(),
        .exit_status = EXIT_STATUS_UNKNOWN,
        .branches = "none",
    };
    generate_uuid(info->uuid);
}

void info_done(RecordingInfo *info)
{
    json_object_put(TAKE_PTR(info->command));
    json_object_put(TAKE_PTR(info->labels));
    json_object_put(TAKE_PTR(info->parts));
}

uint64_t info_length_usec(const RecordingInfo *info)
{
    if (!info->ended_usec)
        return info->elapsed_usec;
    return info->ended_usec - MIN(info->ended_usec, info->started_usec);
}

static json_object *timestamp_to_json(uint64_t usec)
{
    time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm parts;
    char text[64];

    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    return json_new_text(text);
}

/* BASE is the structure that has the field. */
static void write_field(json_object *json, const Field *field, const void *base)
{
    const void *value = (const char *)base + field->offset;
    uint64_t number = 0;

    if (field->type == FIELD_INTEGER || field->type == FIELD_SECONDS)
        memcpy(&number, value, sizeof number);

    if (field->type == FIELD_TEXT)
        json_set_text(json, field->key, value);
    else if (field->type == FIELD_INTEGER)
        json_set_integer(json, field->key, number);
    else if (field->type == FIELD_SECONDS)
        json_set_number(json, field->key, (double)nearest_usec(number) / 1e6);
    else
        json_set_boolean(json, field->key, *(const bool *)value);
}

void usage_to_json(json_object *json, const ResourceUsage *usage)
{
    ARRAY_FOREACH(field, usage_fields)
        if (usage)
            write_field(json, field, usage);
        else
            json_set(json, field->key, NULL);
}

json_object *info_to_json(const RecordingInfo *info)
{
    json_object *json = json_new_object();
    _cleanup_free_ char *id = must_asprintf("%" PRIu64, info->id);

    json_set_text(json, "id", id);
    json_set_text(json, "state", recording_state_name(info->state));
    json_set(json, "command", json_object_get(info->command));
    json_set(json, "labels", json_object_get(info->labels));
    json_set(json, "parts", json_object_get(info->parts));
    json_set(json, "started", timestamp_to_json(info->started_usec));
    json_set(json, "exitStatus", NULL);
    if (info->exit_status != EXIT_STATUS_UNKNOWN)
        json_set_integer(json, "exitStatus", info->exit_status);

    ARRAY_FOREACH(field, fields)
        write_field(json, field, info);
    usage_to_json(json, info->totals.has_usage ? &info->totals.usage : NULL);

    json_set_integer(json, "elapsedUsec", info_length_usec(info));
    json_set_integer(json, "lost", totals_lost(&info->totals));
    json_set_number(json, "coverage", totals_coverage(&info->totals));
    return json;
}

static void read_field(json_object *json, const Field *field, void *value)
{
    if (field->type == FIELD_TEXT) {
        snprintf(value, field->size, "%s", json_get_text(json, field->key, ""));
    } else if (field->type == FIELD_INTEGER) {
        memcpy(value, &(uint64_t){ json_get_integer(json, field->key) }, sizeof(uint64_t));
    } else if (field->type == FIELD_SECONDS) {
        double seconds = json_get_number(json, field->key);
        uint64_t nsec = seconds > 0 && seconds < 1e10 ? (uint64_t)(seconds * 1e9) : 0;

        memcpy(value, &(uint64_t){ nearest_usec(nsec) * NSEC_PER_USEC }, sizeof(uint64_t));
    } else {
        *(bool *)value = json_get_boolean(json, field->key);
    }
}

int info_from_json(json_object *json, RecordingInfo *ret)
{
    RecordingInfo info = { .exit_status = EXIT_STATUS_UNKNOWN };
    json_object *command = json_get(json, "command", json_type_array);
    json_object *labels = json_get(json, "labels", json_type_object);
    json_object *parts = json_get(json, "parts", json_type_array);
    size_t state = 0;
    Error ignored;

    while (state < ELEMENTSOF(state_names) &&
           !streq(state_names[state], json_get_text(json, "state", "")))
        state++;
    if (state == ELEMENTSOF(state_names) || !command || !labels ||
        labels_check(labels, &ignored) < 0 ||
        parse_unsigned(json_get_text(json, "id", ""), INT64_MAX, &info.id) < 0)
        return -EBADMSG;
    if (!json_holds_only_text(command) || !json_holds_only_text(parts))
        return -EBADMSG;

    ARRAY_FOREACH(field, fields)
        read_field(json, field, (char *)&info + field->offset);
    ARRAY_FOREACH(field, usage_fields)
        read_field(json, field, (char *)&info.totals.usage + field->offset);
    info.totals.has_usage = json_get(json, "readBytes", json_type_int);
    if (json_get(json, "exitStatus", json_type_int))
        info.exit_status = (uint8_t)json_get_integer(json, "exitStatus");
    if (!json_get(json, "account", json_type_int))
        info.account = info.owner;
    if (!*info.branches)
        snprintf(info.branches, sizeof info.branches, "none");
    info.state = (RecordingState)state;
    info.elapsed_usec = json_get_integer(json, "elapsedUsec");
    info.command = command_mask(command);
    info.labels = json_object_get(labels);
    info.parts = json_object_get(parts);

    *ret = info;
    return 0;
}

int info_parse(const char *text, RecordingInfo *ret)
{
    _cleanup_json_ json_object *json = json_tokener_parse(text);

    return info_from_json(json, ret);
}

json_object *command_mask(json_object *command)
{
    _cleanup_vector_ Buffer words = {}, masked = {};
    json_object *result = json_new_array();

    for (size_t i = 0; i < json_length(command); i++)
        buffer_append_string(&words, json_object_get_string(json_object_array_get_idx(command, i)));
    if (words.n > 0)
        mask_command_line((const char *)words.items, words.n, &masked);

    for (Cursor cursor = cursor_make(masked.items, masked.n); cursor.left > 0;)
        json_append(result, json_new_text(cursor_string(&cursor)));
    return result;
}

json_object *labels_mask(json_object *labels)
{
    json_object *result = json_new_object();

    json_object_object_foreach(labels, name, value) {
        _cleanup_free_ char *masked = mask_label(name, json_object_get_string(value));

        /* A mask can be longer than its secret, and must not take a label past its limit. */
        size_t length = (size_t)json_object_get_string_len(value);
        if (strlen(name) + strlen(masked) > LIMIT_LABEL_BYTES && strlen(masked) > length)
            masked[length] = '\0';
        json_set(result, name, json_new_text(masked));
    }
    return result;
}

int labels_check(json_object *labels, Error *error)
{
    if (json_object_object_length(labels) > LIMIT_LABELS)
        return error_set(error, -E2BIG, "too many labels: the limit is %d", LIMIT_LABELS);

    json_object_object_foreach(labels, key, value) {
        if (!*key || strchr(key, '='))
            return error_set(error, -EINVAL, "a label's name cannot be empty or contain '='");
        if (!json_object_is_type(value, json_type_string))
            return error_set(error, -EINVAL, "the value of label '%.40s' is not a string", key);

        size_t length = json_object_get_string_len(value);
        if (strlen(key) + length > LIMIT_LABEL_BYTES)
            return error_set(error, -E2BIG, "label '%.40s' is too long: the limit is %d bytes", key,
                             LIMIT_LABEL_BYTES);
        if (!text_is_utf8(key, strlen(key)) || !text_is_utf8(json_object_get_string(value), length))
            return error_set(error, -EINVAL, "label '%.40s' is not valid UTF-8", key);
    }
    return 0;
}

void info_copy(RecordingInfo *copy, const RecordingInfo *info)
{
    *copy = *info;
    json_object_get(copy->command);
    json_object_get(copy->labels);
    json_object_get(copy->parts);
}

size_t info_count_parts(const RecordingInfo *info)
{
    return json_length(info->parts) ?: 1;
}

const char *info_part(const RecordingInfo *info, size_t index)
{
    return json_length(info->parts) > 0
               ? json_object_get_string(json_object_array_get_idx(info->parts, index))
               : info->uuid;
}

static void keep_shared_labels(RecordingInfo *sum, json_object *others)
{
    json_object *shared = json_new_object();

    json_object_object_foreach(sum->labels, key, value)
        if (json_object_equal(value, json_object_object_get(others, key)))
            json_set(shared, key, json_object_get(value));
    json_object_put(sum->labels);
    sum->labels = shared;
}

void info_merge(RecordingInfo *sum, const RecordingInfo *more)
{
    RecordingInfo old = *sum;

    if (!sum->parts) {
        sum->parts = json_new_array();
        json_append(sum->parts, json_new_text(sum->uuid));
    }
    for (size_t i = 0; i < info_count_parts(more); i++)
        json_append(sum->parts, json_new_text(info_part(more, i)));

    ARRAY_FOREACH(field, fields) {
        char *ours = (char *)sum + field->offset;
        const char *theirs = (const char *)more + field->offset;

        if (field->type == FIELD_TEXT ? !streq(ours, theirs)
                                      : memcmp(ours, theirs, field->size) != 0)
            memset(ours, 0, field->size);
    }
    if (event_lists_match(old.event, more->event))
        memcpy(sum->event, old.event, sizeof sum->event);
    if (!json_object_equal(sum->command, more->command)) {
        json_object_put(sum->command);
        sum->command = json_new_array();
    }
    if (sum->exit_status != more->exit_status)
        sum->exit_status = EXIT_STATUS_UNKNOWN;
    keep_shared_labels(sum, more->labels);

    if (!*sum->branches)
        snprintf(sum->branches, sizeof sum->branches, "mixed");

    sum->id = 0;
    generate_uuid(sum->uuid);
    snprintf(sum->scope, sizeof sum->scope, "merged");
    sum->owner = sum->account = old.owner;
    sum->state = MAX(MAX(old.state, more->state), RECORDING_DONE);
    sum->started_usec = MIN(old.started_usec, more->started_usec);
    sum->ended_usec = MAX(MAX(old.ended_usec, more->ended_usec), sum->started_usec);
    sum->bytes = old.bytes + more->bytes;
    sum->totals = old.totals;
    totals_add(&sum->totals, &more->totals);
}
