/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What to use in place of those of perf's commands, options, sort keys and events that profctl
 * lacks. Each function returns advice such as "use --tree", or NULL if it has none. */
#pragma once

#include "client/cli/options.h"

const char *perf_command_equivalent(const char *name);

/* WORD is an option as it was typed, with any value that is joined to it. */
const char *perf_option_equivalent(OptionGroup groups, const char *word);

/* KEYS is a value of `perf report --sort`. */
const char *perf_sort_equivalent(const char *keys);

/* MODE is a value of `perf report -g`. */
const char *perf_call_graph_equivalent(const char *mode);

/* EVENTS is a list that may name a tracepoint. */
const char *perf_tracepoint_equivalent(const char *events);
