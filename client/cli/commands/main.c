/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profctl: asks profd for recordings, and reads them. It needs no privileges. */
#include <stdio.h>

#include "client/cli/commands/commands.h"
#include "client/cli/help.h"
#include "client/cli/option-parser.h"
#include "client/cli/perf-equivalents.h"
#include "client/control/foreground.h"
#include "client/util/terminal.h"
#include "common/base/io.h"
#include "common/base/log.h"

#define NAME_WIDTH 9

static const Command *const commands[] = {
    &command_record, &command_start,  &command_stop,   &command_pause,    &command_resume,
    &command_stat,   &command_report, &command_view,   &command_annotate, &command_diff,
    &command_top,    &command_sql,    &command_script, &command_export,   &command_import,
    &command_pgo,    &command_bench,  &command_list,   &command_show,     &command_delete,
    &command_pin,    &command_unpin,  &command_status, &command_events,   &command_push,
    &command_schema,
};

static void print_overview(void)
{
    puts("Usage: profctl [--socket PATH] COMMAND ...\n"
         "\n"
         "Profiles your programs through profd, without privileges.\n"
         "\n"
         "Commands:");
    ARRAY_FOREACH(command, commands)
        help_print_item((*command)->name, NAME_WIDTH, (*command)->summary);
    puts("\nOptions:");
    help_print_options(OPTIONS_GLOBAL);
    puts("\n"
         "Examples:\n"
         "  profctl record -- make\n"
         "  profctl report\n"
         "  profctl record --help");
}

static void print_help(const Command *command)
{
    _cleanup_free_ char *usage = must_strdup(command->usage);

    for (char *rest = usage, *line; (line = strsep(&rest, "\n"));)
        help_print_usage(line == usage ? "Usage:" : "", line);
    putchar('\n');
    help_print_text(command->description);
    if (command->subcommands)
        puts("\nCommands:");
    for (const Command *const *sub = command->subcommands; sub && *sub; sub++)
        help_print_item(strchr((*sub)->name, ' ') + 1, NAME_WIDTH, (*sub)->summary);
    if (command->print_details)
        command->print_details();
    puts("\nOptions:");
    help_print_options(command->groups | OPTIONS_GLOBAL);
    printf("\nExamples:\n%s\n", command->examples);
}

static void take_subject(Options *options, Subject subject)
{
    Words *words = &options->arguments;

    if (subject == SUBJECT_NONE || words->n == 0)
        return;

    options->subject = words->items[subject == SUBJECT_FIRST ? 0 : words->n - 1];
    words->n--;
    if (subject == SUBJECT_FIRST)
        memmove(words->items, words->items + 1, words->n * sizeof *words->items);
}

static const Command *find_subcommand(const Command *command, const char *word)
{
    for (const Command *const *sub = command->subcommands; *sub; sub++)
        if (streq(strchr((*sub)->name, ' ') + 1, word))
            return *sub;
    return NULL;
}

/* Parses the whole command line. *RET stays NULL if it names no command. */
static int parse(int argc, char **argv, Options *options, const Command **ret, Error *error)
{
    int r = options_parse(options, OPTIONS_GLOBAL | OPTIONS_JSON, true, argc, argv, error);
    if (options->arguments.n == 0)
        return r;

    /* The rest is read even after a mistake, since it may hold --keep-going. */
    Error later;
    if (r < 0)
        error = &later;

    int left = (int)TAKE_VALUE(options->arguments.n, 0);
    argv += argc - left;
    if (streq(argv[0], "help")) {
        options->help = true;
        if (--left == 0)
            return r;
        argv++;
    }

    ARRAY_FOREACH(command, commands)
        if (streq((*command)->name, argv[0]))
            *ret = *command;
    if (!*ret && perf_command_equivalent(argv[0]))
        return error_set(error, -EINVAL, "'%s' is perf's command; %s", argv[0],
                         perf_command_equivalent(argv[0]));
    if (!*ret)
        return refuse_word("unknown command", argv[0], error);

    if ((*ret)->subcommands && left > 1 && *argv[1] != '-') {
        const Command *subcommand = find_subcommand(*ret, argv[1]);

        if (!subcommand)
            return refuse_word("unknown command", argv[1], error);
        *ret = subcommand;
        argv++;
        left--;
    }

    if (options_parse(options, (*ret)->groups | OPTIONS_GLOBAL, (*ret)->takes_command, left, argv,
                      error) < 0)
        r = -EINVAL;
    take_subject(options, (*ret)->subject);
    options_join_inputs(options);
    if (r < 0 || options->arguments.n <= (*ret)->max_arguments)
        return r;
    if ((*ret)->argument_advice)
        return error_set(error, -EINVAL, "unexpected argument: %s", (*ret)->argument_advice);
    return refuse_word("unexpected argument", options->arguments.items[(*ret)->max_arguments],
                       error);
}

static int run(const Command *command, const Options *options, Error *error)
{
    if (options->help && command)
        print_help(command);
    else if (options->help)
        print_overview();
    else if (options->version)
        puts("profctl " PACKAGE_VERSION);
    else
        return command ? command->run(options, error)
                       : error_set(error, -EINVAL, "give a command, such as record or report");
    return 0;
}

int main(int argc, char **argv)
{
    _cleanup_(options_done) Options options = {};
    const Command *command = NULL;
    Error error;

    reserve_standard_descriptors();
    if (isatty(STDERR_FILENO))
        log_set_sink(log_to_terminal);
    log_read_environment();
    options_init(&options);

    int r = parse(argc, argv, &options, &command, &error) ?: run(command, &options, &error);
    if (is_usage_error(r) && options.keep_going && options.arguments.n > 0) {
        RecordSpec spec = options_record(&options);

        r = foreground_give_up(&spec, &error);
    }
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = error_set(&error, -EIO, "cannot write standard output: %s", strerror(errno ?: EIO));

    if (is_usage_error(r))
        log_error("%s; see 'profctl %s%s--help'", error.message, command ? command->name : "",
                  command ? " " : "");
    else if (r < 0)
        log_error("%s", error.message);
    return is_usage_error(r) ? EXIT_USAGE : r < 0 ? EXIT_FAILURE : r;
}
