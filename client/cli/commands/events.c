/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/control/remote.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/log.h"

static void add_row(Table *table, json_object *event)
{
    const char *alias = json_get_text(event, "alias", NULL);

    table_add(table, "%s", json_get_text(event, "name", ""));
    table_add(table, "%s%s", json_get_text(event, "kind", ""),
              json_get_boolean(event, "supported") ? "" : ", not here");
    table_add(table, "%s%s%s", json_get_text(event, "description", ""), alias ? "; also " : "",
              alias ?: "");
}

/* Those that the machine lacks are shown only to someone who looks for them. */
static void print_table(json_object *reply, bool is_search)
{
    json_object *events = json_get(reply, "events", json_type_array);
    _cleanup_(table_done) Table table = {};

    table_add_column(&table, "Event", ALIGN_LEFT);
    table_add_column(&table, "Kind", ALIGN_LEFT);
    table_add_column(&table, "Counts", ALIGN_LEFT);
    for (size_t i = 0; i < json_length(events); i++)
        if (is_search || json_get_boolean(json_object_array_get_idx(events, i), "supported"))
            add_row(&table, json_object_array_get_idx(events, i));
    table_print(&table);
    fflush(stdout);

    if (!json_get_boolean(reply, "hardwareCounters"))
        log_info("this machine has no hardware counters (virtual machines often hide them), so it "
                 "has only software events");
}

static int run(const Options *options, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_json_ json_object *parameters = json_new_object(), *reply = NULL;
    const char *match = options->arguments.n > 0 ? options->arguments.items[0] : NULL;

    json_set_text(parameters, "match", match);
    int r = remote_send(&remote, "Events", parameters, NULL, error)
                ?: remote_receive(&remote, &reply, error);
    if (r < 0)
        return r;

    if (options->json)
        print_json(TAKE_PTR(reply));
    else if (json_length(json_get(reply, "events", json_type_array)) == 0)
        return error_set(error, -ENOENT, "no event's name contains '%s'", match ?: "");
    else
        print_table(reply, match);
    return 0;
}

const Command command_events = {
    .name = "events",
    .summary = "list the events that can be sampled or counted",
    .usage = "events [TEXT] [--json]",
    .description =
        "Lists the events of profd's machine. With TEXT, it lists only the events whose name\n"
        "contains TEXT or whose Kind column is TEXT, with all their unit masks.\n"
        "\n"
        "-e takes a comma-separated list of events, and these forms:\n"
        "\n"
        "  {a,b}                      a group, whose events are counted together\n"
        "  a:u  a:k  {a,b}:u          only in user mode, or only in the kernel\n"
        "  a:p  a:pp  a:ppp  a:P      precise samples; P is the highest precision\n"
        "  a:D                        pinned: never multiplexed\n"
        "  r00c4                      a raw event code of the processor\n"
        "  cpu/event=0xc4,umask=0x20/ a raw event code, given by its fields\n"
        "  a/period=1000,name=b/      the event's own period (or freq=) and name",
    .examples = "  profctl events\n"
                "  profctl events branch",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = run,
};
