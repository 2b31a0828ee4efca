/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/short-name.h"

#include <ctype.h>

#include "common/base/vector.h"

#define ANONYMOUS "(anonymous namespace)"

size_t name_keyword_length(const char *text)
{
    /* An operator comes before those that its spelling starts with. */
    static const char *const bracketed[] = { "()", "<=>", "<<=", ">>=", "->*", "<<",
                                             ">>", "<=",  ">=",  "->",  "<",   ">" };
    const char *symbol = startswith(text, "operator");

    if (startswith(text, ANONYMOUS))
        return strlen(ANONYMOUS);
    if (!symbol)
        return 0;

    ARRAY_FOREACH(spelling, bracketed)
        if (startswith(symbol, *spelling))
            return strlen("operator") + strlen(*spelling);
    return 0;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* A function such as make_operator<T>() is no operator. */
static size_t keyword_length_at(const char *name, const char *at)
{
    return at > name && is_word_character(at[-1]) ? 0 : name_keyword_length(at);
}

/* Returns the bracket that closes the one at OPEN, or NULL. Within parentheses, "<" and ">" may be
 * comparisons. */
static const char *find_closing_bracket(const char *name, const char *open)
{
    size_t angles = 0, parentheses = 0;

    for (const char *at = open; *at; at++) {
        size_t keyword = keyword_length_at(name, at);

        if (keyword > 0)
            at += keyword - 1;
        else if (*at == '(')
            parentheses++;
        else if (*at == ')' && parentheses > 0)
            parentheses--;
        else if (*at == '<' && parentheses == 0)
            angles++;
        else if (*at == '>' && parentheses == 0 && at[-1] != '-')
            angles--;
        if (angles == 0 && parentheses == 0)
            return at;
    }
    return NULL;
}

/* Other brackets hold the name's subject: Rust's "<Vec<T> as Drop>::drop", Go's "http.(*Server).Go"
 * and the qualifier of "init (a.c)". */
static bool opens_arguments(const char *name, const char *at)
{
    if (at == name || (*at != '<' && *at != '(') || startswith(at, "()") ||
        startswith(at, "<impl "))
        return false;
    if (at[-1] == ' ')
        return *at == '<' && at - name >= 2 && at[-2] == '<'; /* as in "operator<< <char>" */
    return at[-1] != '.' && !(*at == '<' && at == name + 1 && *name == '<');
}

char *name_shorten(const char *name)
{
    Buffer text = {};
    const char *at = name;

    while (*at && *name != '[') {
        size_t keyword = keyword_length_at(name, at);

        if (startswith(at, "[abi:") && strchr(at, ']')) {
            at = strchr(at, ']') + 1;
        } else if (startswith(at, "[go.shape.")) {
            /* Only a method's name, which has no brackets, can follow Go's type arguments. */
            buffer_append(&text, "[…", strlen("[…"));
            at = strrchr(at, ']') ?: strchr(at, '\0');
        } else if (keyword == 0 && opens_arguments(name, at)) {
            const char *end = find_closing_bracket(name, at);

            if (!end)
                break;
            buffer_append(&text, *at == '<' ? "<…>" : "(…)", strlen("<…>"));
            at = end + 1;
        } else {
            buffer_append(&text, at, MAX(keyword, 1));
            at += MAX(keyword, 1);
        }
    }
    buffer_append_string(&text, at);
    return (char *)text.items;
}
