/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"

const char *log_prefix(int priority)
{
    if (priority == LOG_WARNING)
        return "warning: ";
    return priority == LOG_DEBUG ? "debug: " : "";
}

static void write_to_stderr(int priority, const char *message)
{
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, log_prefix(priority), message);
}

static LogSink *current_sink = write_to_stderr;
static int current_level = LOG_INFO;

void log_set_sink(LogSink *sink)
{
    current_sink = sink ?: write_to_stderr;
}

void log_set_level(int level)
{
    current_level = level;
}

int log_get_level(void)
{
    return current_level;
}

int log_parse_level(const char *text, int *ret)
{
    static const struct {
        const char *name;
        int level;
    } levels[] = {
        { "error", LOG_ERR },
        { "warning", LOG_WARNING },
        { "info", LOG_INFO },
        { "debug", LOG_DEBUG },
    };

    ARRAY_FOREACH(known, levels)
        if (strcasecmp(known->name, text) == 0) {
            *ret = known->level;
            return 0;
        }
    return -EINVAL;
}

void log_read_environment(void)
{
    const char *text = getenv("PROFD_LOG_LEVEL");

    if (text && *text && log_parse_level(text, &current_level) < 0)
        log_warning("PROFD_LOG_LEVEL must be error, warning, info or debug, not '%s'", text);
}

void log_message(int priority, const char *format, ...)
{
    char raw[2048], escaped[TEXT_ESCAPED_SIZE(sizeof raw)];
    va_list arguments;

    if (priority > current_level)
        return;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    text_escape_into(escaped, raw);
    current_sink(priority, escaped);
}
