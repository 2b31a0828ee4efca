/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/settings.h"

#include "client/fleet/wire.h"

#define CANCEL_ON_CLOSE "cancel_http_readonly_queries_on_client_close"

typedef enum Need {
    NEEDED_ALWAYS,
    NEEDED_TO_INSERT,
    WANTED, /* not worth refusing a read-only account for */
} Need;

static const struct {
    const char *name, *value;
    Need need;
} wanted_settings[] = {
    /* In any other mode, a query that reaches a limit succeeds with a part of its result. */
    { "read_overflow_mode", "throw", NEEDED_ALWAYS },
    { "read_overflow_mode_leaf", "throw", NEEDED_ALWAYS },
    { "group_by_overflow_mode", "throw", NEEDED_ALWAYS },
    { "sort_overflow_mode", "throw", NEEDED_ALWAYS },
    { "result_overflow_mode", "throw", NEEDED_ALWAYS },
    { "timeout_overflow_mode", "throw", NEEDED_ALWAYS },
    { "timeout_overflow_mode_leaf", "throw", NEEDED_ALWAYS },
    { "set_overflow_mode", "throw", NEEDED_ALWAYS },
    { "join_overflow_mode", "throw", NEEDED_ALWAYS },
    { "transfer_overflow_mode", "throw", NEEDED_ALWAYS },

    /* These leave rows out. */
    { "limit", "0", NEEDED_ALWAYS },
    { "offset", "0", NEEDED_ALWAYS },
    { "skip_unavailable_shards", "0", NEEDED_ALWAYS },

    /* Each shard would answer for itself, so that a group could come several times. */
    { "distributed_group_by_no_merge", "0", NEEDED_ALWAYS },

    /* Two selections can have the same SQL, and differ only in the table that is sent with it. */
    { "use_query_cache", "0", NEEDED_ALWAYS },

    /* These make columns Nullable, which changes their encoding. */
    { "aggregate_functions_null_for_empty", "0", NEEDED_ALWAYS },
    { "data_type_default_nullable", "0", NEEDED_ALWAYS },

    /* Without these, rows are acknowledged while they are only in a queue. */
    { "wait_for_async_insert", "1", NEEDED_TO_INSERT },
    { "insert_distributed_sync", "1", NEEDED_TO_INSERT },

    /* Progress makes the status 200 early, and a later error then reads as a malformed reply. */
    { "send_progress_in_http_headers", "0", WANTED },
};

void server_settings_done(ServerSettings *settings)
{
    texts_free(&settings->for_all);
    texts_free(&settings->for_inserts);
    texts_free(&settings->for_selects);
}

char *server_settings_query(void)
{
    char *names = must_strdup("'readonly', '" CANCEL_ON_CLOSE "'");

    ARRAY_FOREACH(wanted, wanted_settings)
        free(TAKE_VALUE(names, must_asprintf("%s, '%s'", names, wanted->name)));

    char *sql = must_asprintf("SELECT groupArray(concat(name, '=', value)) FROM system.settings "
                              "WHERE has([%s], name)",
                              names);
    free(names);
    return sql;
}

/* NULL if the server has no such setting. */
static const char *value_of(const Texts *current, const char *name)
{
    VECTOR_FOREACH(setting, current) {
        const char *rest = startswith(*setting, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static void change(const Texts *current, const char *name, const char *value, Texts *changes)
{
    const char *old = value_of(current, name);

    /* A server applies `limit` and then shows it as 0. To set it to what it is needs no right. */
    if (old && (!streq(old, value) || streq(name, "limit")))
        VECTOR_PUSH(changes, must_asprintf("%s=%s", name, value));
}

int server_settings_read(Cursor *row, void *userdata)
{
    ServerSettings *settings = userdata;
    _cleanup_(texts_free) Texts current = {};

    wire_texts(row, &current);
    const char *readonly = value_of(&current, "readonly");
    if (row->failed || !readonly || settings->is_known)
        return -EBADMSG;

    bool can_change = !streq(readonly, "1");
    ARRAY_FOREACH(wanted, wanted_settings)
        if (wanted->need == NEEDED_TO_INSERT)
            change(&current, wanted->name, wanted->value, &settings->for_inserts);
        else if (wanted->need == NEEDED_ALWAYS || can_change)
            change(&current, wanted->name, wanted->value, &settings->for_all);

    /* This ends a query even if we are killed. It applies only to one that is marked read-only. */
    if (can_change && value_of(&current, CANCEL_ON_CLOSE)) {
        change(&current, CANCEL_ON_CLOSE, "1", &settings->for_selects);
        change(&current, "readonly", "2", &settings->for_selects);
    }
    settings->is_known = true;
    return 0;
}
