/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/option-parser.h"

#include <getopt.h>
#include <stdio.h>

#include "client/cli/option-table.h"
#include "client/cli/perf-equivalents.h"
#include "common/base/credentials.h"

#define FIRST_LONG_CODE 256

static void describe_to_getopt(OptionGroup groups, char *letters, struct option *names)
{
    VECTOR_FOREACH(option, &option_table) {
        if (!(option->group & groups))
            continue;
        if (option->letter)
            letters += sprintf(letters, "%c%s", option->letter,
                               option->value && !option_value_is_optional(option) ? ":" : "");
        if (option->name)
            *names++ =
                (struct option){ option->name,
                                 option_value_is_optional(option) ? optional_argument
                                                                  : option->value != NULL,
                                 NULL, FIRST_LONG_CODE + (int)(option - option_table.items) };
    }
}

/* Long names may not be abbreviated: a script that did so would break when an option is added. */
static const Option *identify(OptionGroup groups, int code, const char *word)
{
    VECTOR_FOREACH(option, &option_table) {
        if (!(option->group & groups))
            continue;
        if (code == option->letter || (code == FIRST_LONG_CODE + (option - option_table.items) &&
                                       strcspn(word + 2, "=") == strlen(option->name)))
            return option;
    }
    return NULL;
}

static int check_combination(const Options *options, Error *error)
{
    if (json_get_integer(options->start, "frequency") && json_get_integer(options->start, "period"))
        return error_set(error, -EINVAL, "give -F or -c, not both");
    if ((json_get_integer(options->start, "pid") && start_is_system_wide(options->start)) ||
        (json_get_text(options->start, "cgroup", NULL) &&
         json_get_text(options->start, "unit", NULL)))
        return error_set(error, -EINVAL,
                         "give one scope; only --cpu goes with --all, --cgroup or --unit");
    if (json_get_integer(options->filter, "sinceUsec") >
        (json_get_integer(options->filter, "untilUsec") ?: UINT64_MAX))
        return error_set(error, -EINVAL, "--since is later than --until");
    if (!options->query.fleet.url && (json_get_text(options->filter, "host", NULL) ||
                                      json_get_text(options->base_filter, "host", NULL)))
        return error_set(error, -EINVAL, "--host is for --fleet");
    if (options->query.to_usec && options->query.from_usec >= options->query.to_usec)
        return error_set(error, -EINVAL, "--from is not before --to");
    return 0;
}

int refuse_word(const char *complaint, const char *word, Error *error)
{
    _cleanup_free_ char *masked = mask_credentials(word);

    return error_set(error, -EINVAL, "%s '%s'", complaint, masked);
}

/* Of several letters in one WORD, the unknown one is in `optopt`. */
static int refuse_option(OptionGroup groups, const char *word, Error *error)
{
    const char letter[] = { '-', (char)optopt, '\0' };
    const char *name =
        !startswith(word, "--") && perf_option_equivalent(groups, letter) ? letter : word;
    const char *advice = perf_option_equivalent(groups, name);

    if (!advice)
        return refuse_word("unknown option", word, error);
    return error_set(error, -EINVAL, "'%.*s' is perf's option; %s", (int)strcspn(name, "="), name,
                     advice);
}

/* CODE is what getopt_long() made of WORD. */
static int take_option(Options *options, OptionGroup groups, const Option *option, int code,
                       const char *word, Error *error)
{
    if (code == ':')
        return error_set(error, -EINVAL, "option '%s' needs a value", word);
    if (!option)
        return refuse_option(groups, word, error);

    if (option->take(option, options, optarg, error) >= 0)
        return 0;
    if (code < FIRST_LONG_CODE)
        return error_set(error, -EINVAL, "-%c: %s", code, error->message);
    return error_set(error, -EINVAL, "--%s: %s", option->name, error->message);
}

int options_parse(Options *options, OptionGroup groups, bool in_order, int argc, char **argv,
                  Error *error)
{
    _cleanup_free_ char *letters = must_calloc(2 * option_table.n + 3, 1);
    _cleanup_free_ struct option *names = must_calloc(option_table.n + 1, sizeof *names);
    bool is_unclear = false; /* a word was skipped, as the value of an unknown option */
    Error later;
    int r = 0, at = 1;

    options->query.reads_samples = groups & (OPTIONS_INPUT | OPTIONS_PGO_TRAIN);
    if (groups & OPTIONS_STAT)
        json_set_boolean(options->start, "counts", true);

    letters[0] = in_order ? '+' : '-';
    letters[1] = ':';
    describe_to_getopt(groups, letters + 2, names);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) >= 0; at = optind) {
        const Option *option = identify(groups, code, argv[at]);

        if (code == 1)
            VECTOR_PUSH(&options->arguments, optarg);
        else if (take_option(options, groups, option, code, argv[at], r == 0 ? error : &later) < 0)
            r = -EINVAL;

        bool may_have_value = code == '?' && optind > at && !strchr(argv[at], '=');
        if (in_order && may_have_value && optind < argc && *argv[optind] != '-') {
            optind++;
            is_unclear = true;
        }
    }

    bool has_separator = at < argc && streq(argv[at], "--");
    options->n_after_separator = has_separator ? (size_t)(argc - optind) : 0;
    while (optind < argc && (has_separator || !is_unclear))
        VECTOR_PUSH(&options->arguments, argv[optind++]);
    return r ?: check_combination(options, error);
}
