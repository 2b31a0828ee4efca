/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/terminal.h"

#include <sys/ioctl.h>
#include <unistr.h>
#include <uniwidth.h>

#include "common/base/alloc.h"
#include "common/base/log.h"

#define ELLIPSIS "..."
#define MESSAGE_INDENT 2

/* The indentation of a tree's rows. */
#define MARGIN " │├└↓"

int terminal_columns(FILE *stream)
{
    struct winsize window = {};

    return ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

static int columns_between(const void *start, const void *end)
{
    return u8_width(start, (const char *)end - (const char *)start, "UTF-8");
}

int text_columns(const char *text)
{
    return columns_between(text, strchr(text, '\0'));
}

char *text_cut(const char *text, int columns)
{
    const uint8_t *end = (const uint8_t *)text, *next;
    ucs4_t c;

    while ((next = u8_next(&c, end)) && (columns -= uc_width(c, "UTF-8")) >= 0)
        end = next;
    return MUST(strndup(text, (const char *)end - text));
}

char *text_fit(const char *text, int columns)
{
    const uint8_t *start = (const uint8_t *)text, *tail = start + strlen(text), *next;
    ucs4_t c;

    if (strlen(text) <= (size_t)columns || text_columns(text) <= columns)
        return must_strdup(text);

    int left = columns - (int)strlen(ELLIPSIS);
    int margin = columns_between(start, start + u8_strspn(start, (const uint8_t *)MARGIN));
    _cleanup_free_ char *head = text_cut(text, MIN(margin + (left - margin) / 4, left * 2 / 3));

    left -= text_columns(head);
    while ((next = u8_prev(&c, tail, start)) && (left -= uc_width(c, "UTF-8")) >= 0)
        tail = next;
    return must_asprintf("%s" ELLIPSIS "%s", head, (const char *)tail);
}

void print_wrapped(FILE *stream, const char *text, int used, int indent, int columns)
{
    for (const char *at = text; *at;) {
        const char *word = at + strspn(at, " "), *end = strchrnul(word, ' ');

        if (columns > 0 && at > text && used + columns_between(at, end) > columns) {
            fprintf(stream, "\n%*s", indent, "");
            used = indent;
            at = word;
        }
        fwrite(at, 1, end - at, stream);
        used += columns_between(at, end);
        at = end;
    }
    putc('\n', stream);
}

void log_to_terminal(int priority, const char *message)
{
    _cleanup_free_ char *line =
        must_asprintf("%s: %s%s", program_invocation_short_name, log_prefix(priority), message);

    print_wrapped(stderr, line, 0, MESSAGE_INDENT, terminal_columns(stderr));
}
