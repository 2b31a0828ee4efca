/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Logging, with the priorities of syslog. */
#pragma once

#include <syslog.h>

#include "common/base/macro.h"

typedef void LogSink(int priority, const char *message);

/* Sends messages to SINK. With a NULL sink, as at first, they go to stderr after the program's
 * name. */
void log_set_sink(LogSink *sink);

/* Messages that are less urgent than LEVEL are dropped. The initial level is LOG_INFO. */
/* Returns what precedes a message of this priority on standard error, such as "warning: ". */
const char *log_prefix(int priority);

void log_set_level(int level);
int log_get_level(void);

/* Parses "error", "warning", "info" or "debug", in any letter case. */
int log_parse_level(const char *text, int *ret);

/* Takes the level from $PROFD_LOG_LEVEL, if that is set. */
void log_read_environment(void);

/* Escapes control characters, so a message can quote any name or path. */
void log_message(int priority, const char *format, ...) _printf_(2, 3);

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)
