/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <syslog.h>

#include "common/base/macro.h"

typedef void LogSink(int priority, const char *message);

/* Messages go to stderr after the program's name, unless a sink takes them. Takes NULL. */
void log_set_sink(LogSink *sink);

/* Messages that are less urgent than the level are dropped. It is LOG_INFO at first. */
void log_set_level(int level);
int log_get_level(void);

/* "error", "warning", "info" or "debug", in any letter case. */
int log_parse_level(const char *text, int *ret);

/* Takes the level from $PROFD_LOG_LEVEL, if that is set. */
void log_read_environment(void);

/* Escapes control characters, so a message can quote any name or path. */
void log_message(int priority, const char *format, ...) _printf_(2, 3);

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)
