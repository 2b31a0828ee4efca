/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/events/syntax.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/parse.h"
#include "common/events/generic.h"

#define LETTERS "ukhpPDGHUK"
#define PUNCTUATION "_-.:=/,"
#define PRECISION_MAX 3

static bool is_letters(const char *text)
{
    return *text && !text[strspn(text, LETTERS)];
}

static int parse_letters(const char *letters, EventModifiers *ret, Error *error)
{
    bool names_modes = strpbrk(letters, "ukhUK");
    EventModifiers modifiers = {
        .exclude_user = names_modes && !strpbrk(letters, "uU"),
        .exclude_kernel = names_modes && !strpbrk(letters, "kK"),
        .exclude_guest = strchr(letters, 'H') && !strchr(letters, 'G'),
        .exclude_host = strchr(letters, 'G') && !strchr(letters, 'H'),
        .is_pinned = strchr(letters, 'D'),
    };

    for (const char *p = letters; (p = strchr(p, 'p')); p++)
        modifiers.precision++;
    if ((*letters && !is_letters(letters)) || modifiers.precision > PRECISION_MAX)
        return error_set(error, -EINVAL,
                         "unknown event modifier '%.40s'; use u, k, p to ppp, P, D, G or H",
                         letters);
    if (strchr(letters, 'P'))
        modifiers.precision = PRECISION_HIGHEST;

    *ret = modifiers;
    return 0;
}

/* NULL if TEXT ends without a place for them. Names from libpfm have colons of their own. */
static char *find_letters(char *text)
{
    char *slash = strrchr(text, '/'), *colon = strrchr(text, ':');

    if (slash)
        return slash + 1 + (slash[1] == ':');
    return colon && is_letters(colon + 1) ? colon + 1 : NULL;
}

int event_parse_value(const char *term, const char *text, uint64_t *ret, Error *error)
{
    bool is_hexadecimal = strncasecmp(text, "0x", 2) == 0;
    char *end;

    errno = 0;
    uint64_t value = strtoull(text, &end, is_hexadecimal ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return error_set(error, -EINVAL, "the value of %s, '%s', is not a number of 64 bits", term,
                         text);
    *ret = value;
    return 0;
}

bool event_parse_raw(const char *name, uint64_t *ret)
{
    const char *digits = startswith(name, "r0x") ?: startswith(name, "r") ?: "";
    size_t n = strspn(digits, "0123456789abcdefABCDEF");

    if (n == 0 || n > 2 * sizeof *ret || digits[n])
        return false;
    *ret = strtoull(digits, NULL, 16);
    return true;
}

static int take_term(const char *term, EventSyntax *event, Error *error)
{
    const char *label = startswith(term, "name="), *period = startswith(term, "period="),
               *frequency = startswith(term, "freq=");
    size_t used = strlen(event->terms);

    if (!*term || *term == '=' || (label && !*label))
        return error_set(error, -EINVAL, "'%s' has an empty term", event->text);
    if (period || frequency)
        return period ? event_parse_value("period", period, &event->period, error)
                      : event_parse_value("freq", frequency, &event->frequency, error);

    if (label)
        snprintf(event->label, sizeof event->label, "%s", label);
    else
        snprintf(event->terms + used, sizeof event->terms - used, "%s%s", used ? "," : "", term);
    return 0;
}

/* Takes what follows the first slash, which it alters. */
static int parse_terms(char *rest, EventSyntax *event, Error *error)
{
    char *terms = strsep(&rest, "/");

    if (!rest || strchr(rest, '/'))
        return error_set(error, -EINVAL,
                         "'%s' needs its terms between two slashes, as in cpu/event=0xc0/",
                         event->text);

    int r = parse_letters(rest + (*rest == ':'), &event->modifiers, error);
    for (char *more = *terms ? terms : NULL; r == 0 && more;)
        r = take_term(strsep(&more, ","), event, error);
    if (r == 0 && event->period && event->frequency)
        return error_set(error, -EINVAL, "'%s': give period or freq, not both", event->text);
    return r;
}

static int parse_suffix(EventSyntax *event, Error *error)
{
    char *letters = find_letters(event->name), *colon = strchr(event->name, ':');
    _cleanup_free_ char *first = MUST(strndup(event->name, strcspn(event->name, ":")));
    GenericEvent generic;

    if (colon && generic_event_find(first, &generic))
        letters = colon + 1;
    if (!letters)
        return 0;

    letters[-1] = '\0';
    return parse_letters(letters, &event->modifiers, error);
}

/* Drops the spaces around punctuation. One between two words is a missing comma. */
static int copy_text(const char *text, size_t length, char *out, Error *error)
{
    size_t n = 0;
    bool follows_space = false;

    for (const char *at = text; at < text + length; at++) {
        bool is_space = isspace((unsigned char)*at);

        if (!is_space && !isalnum((unsigned char)*at) && !strchr(PUNCTUATION, *at))
            return error_set(error, -EINVAL, "'%.*s' has a character that no event has",
                             (int)MIN(length, 60), text);
        if (follows_space && n > 0 && isalnum((unsigned char)*at) &&
            isalnum((unsigned char)out[n - 1]))
            return error_set(error, -EINVAL, "'%.*s': put commas between events",
                             (int)MIN(length, 60), text);
        if (!is_space && n == LIMIT_EVENT_BYTES)
            return error_set(error, -E2BIG, "the event '%.40s...' is longer than %d bytes", text,
                             LIMIT_EVENT_BYTES);
        if (!is_space)
            out[n++] = *at;
        follows_space = is_space;
    }
    out[n] = '\0';
    return n > 0 ? 0 : error_set(error, -EINVAL, "an event's name is missing");
}

int event_parse(const char *text, EventSyntax *ret, Error *error)
{
    EventSyntax event = {};

    int r = copy_text(text, strlen(text), event.text, error);
    if (r < 0)
        return r;

    memcpy(event.label, event.text, sizeof event.text);
    memcpy(event.name, event.text, sizeof event.text);

    char *rest = event.name;
    strsep(&rest, "/");
    event.has_slashes = rest;
    r = rest ? parse_terms(rest, &event, error) : parse_suffix(&event, error);
    if (r < 0)
        return r;

    *ret = event;
    return 0;
}

size_t event_text_length(const char *text)
{
    size_t length = 0;

    for (bool in_terms = false; text[length] && !strchr(in_terms ? "{}" : ",{}", text[length]);
         length++)
        in_terms ^= text[length] == '/';
    return length;
}

static int take_event(const char **at, EventList *list, Error *error)
{
    _cleanup_free_ char *text = MUST(strndup(*at, event_text_length(*at)));
    EventSyntax event;

    if (list->n == LIMIT_EVENTS)
        return error_set(error, -E2BIG, "too many events: the limit is %d", LIMIT_EVENTS);

    int r = event_parse(text, &event, error);
    if (r < 0)
        return r;

    VECTOR_PUSH(list, event);
    *at += strlen(text);
    return 0;
}

static int add_letters(EventSyntax *event, const char *letters, Error *error)
{
    _cleanup_free_ char *text =
        must_asprintf("%s%s%s", event->text, find_letters(event->text) ? "" : ":", letters);

    return event_parse(text, event, error);
}

/* *AT is at the opening brace. */
static int take_group(const char **at, uint32_t group, EventList *list, Error *error)
{
    char letters[EVENT_TEXT_SIZE] = "";
    size_t first = list->n;
    int r;

    do {
        *at = skip_spaces(*at + 1);
        r = **at == '{' ? error_set(error, -EINVAL, "a group of events cannot hold another")
                        : take_event(at, list, error);
    } while (r == 0 && **at == ',');
    if (r < 0)
        return r;
    if (**at != '}')
        return error_set(error, -EINVAL, "a group of events lacks its '}'");

    *at = skip_spaces(*at + 1);
    if (**at == ':') {
        size_t length = strcspn(++*at, ",");

        r = copy_text(*at, length, letters, error)
                ?: parse_letters(letters, &(EventModifiers){}, error);
        *at += length;
    }
    for (size_t i = first; i < list->n && r == 0; i++) {
        r = *letters ? add_letters(&list->items[i], letters, error) : 0;
        list->items[i].group = group;
    }
    return r;
}

int event_list_parse(const char *text, EventList *list, Error *error)
{
    uint32_t groups = 0;

    if (strlen(text) > LIMIT_EVENT_LIST_BYTES)
        return error_set(error, -E2BIG, "the list of events is longer than %d bytes",
                         LIMIT_EVENT_LIST_BYTES);

    for (const char *at = skip_spaces(text);; at = skip_spaces(at + 1)) {
        int r = *at == '{' ? take_group(&at, ++groups, list, error) : take_event(&at, list, error);
        if (r < 0 || !*at)
            return r;
        if (*at != ',')
            return error_set(error, -EINVAL, "unexpected '%.20s' in the list of events", at);
    }
}

static bool events_match(const EventSyntax *a, const EventSyntax *b)
{
    return streq(a->name, b->name) && streq(a->terms, b->terms) &&
           a->modifiers.exclude_user == b->modifiers.exclude_user &&
           a->modifiers.exclude_kernel == b->modifiers.exclude_kernel &&
           a->modifiers.exclude_host == b->modifiers.exclude_host;
}

bool event_lists_match(const char *left, const char *right)
{
    _cleanup_vector_ EventList a = {}, b = {};
    Error ignored;

    /* perf has events that are not in this syntax, such as tracepoints. */
    if (streq(left, right))
        return true;
    if (event_list_parse(left, &a, &ignored) < 0 || event_list_parse(right, &b, &ignored) < 0 ||
        a.n != b.n)
        return false;

    for (size_t i = 0; i < a.n; i++)
        if (!events_match(&a.items[i], &b.items[i]))
            return false;
    return true;
}
