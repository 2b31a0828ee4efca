/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profctl's subcommands. main.c has the table that lists them. */
#pragma once

#include "client/cli/options.h"

/* Which argument, if any, is the command's subject, such as a function or an SQL query, and not a
 * recording. */
typedef enum Subject {
    SUBJECT_NONE,
    SUBJECT_FIRST,
    SUBJECT_LAST,
} Subject;

typedef struct Command Command;

struct Command {
    const char *name; /* of a subcommand, after that of its parent and a space */
    const char *summary;
    const char *usage; /* one or more lines, each printed after "profctl " */
    const char *description, *examples;
    void (*print_details)(void);       /* optional: prints more help after the description */
    const Command *const *subcommands; /* optional; ends with NULL */
    OptionGroup groups;
    size_t max_arguments;
    const char *argument_advice; /* optional: what to tell a user who gives more than that */
    Subject subject;
    bool takes_command; /* it runs a user's command, so options end at the first argument */

    /* Returns the exit status, or a negative errno with ERROR set. -EINVAL means wrong usage. */
    int (*run)(const Options *options, Error *error);
};

extern const Command command_record, command_start, command_stop, command_list, command_show,
    command_delete, command_status, command_report, command_export, command_import, command_pin,
    command_unpin, command_stat, command_events, command_annotate, command_diff, command_top,
    command_sql, command_push, command_schema, command_pgo, command_bench, command_pause,
    command_resume, command_view, command_script;
