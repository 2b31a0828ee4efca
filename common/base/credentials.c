/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A word of a command line can hold a whole shell script, a URL, a header or JSON. So a single
 * scanner goes through each word, keeps track of quotes, and asks at each name whether a secret
 * follows. Where the end of a secret is in doubt, it masks too much. */
#include "common/base/credentials.h"

#include <ctype.h>

#include "common/base/alloc.h"

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "\"'"
#define DIGITS "0123456789"

#define NAME_BYTES_MAX 128
#define PORT_DIGITS_MAX 5
/* The value of a name such as "key" is taken for a secret from this length on. */
#define KEY_BYTES_MIN 8
/* Text without a name is taken for a token from this length on. */
#define TOKEN_BYTES_MIN 20

typedef enum Secrecy {
    SECRET_NEVER,
    SECRET_IF_LONG,
    SECRET_UNLESS_PATH,
    SECRET_UNLESS_BUILD_ARGUMENT,
    SECRET_ALWAYS,
    SECRET_AFTER_COLON, /* USER:PASSWORD */
} Secrecy;

/* Programs and subcommands that give a short option or a plain word a meaning of its own. Only a
 * shell could tell where a command ends, so these add up, and most last to the line's end. */
typedef enum Context {
    CONTEXT_CURL = 1 << 0,    /* -u USER:PASSWORD */
    CONTEXT_LOGIN = 1 << 1,   /* -p PASSWORD and -pPASSWORD */
    CONTEXT_MYSQL = 1 << 2,   /* -pPASSWORD */
    CONTEXT_SSHPASS = 1 << 3, /* as login, up to the ssh that it runs */
    CONTEXT_SETTING = 1 << 4, /* set NAME VALUE, up to the end of a command */
} Context;

typedef struct Scanner {
    const char *word, *at;
    Buffer *out;
    char quote;        /* the one that is open, or NUL */
    bool is_script;    /* blanks separate values; otherwise a value lasts to the end of the word */
    Secrecy next;      /* of the next word, if this one ends with an option */
    unsigned contexts; /* a set of Context, which lasts from word to word */
} Scanner;

/* Each list has a space before and after each of its words. */
static const char secret_endings[] =
    " token secret secrets password passwd passphrase apikey "
    "accesskey authkey secretkey privatekey credential credentials "
    "authorization dbpass sshpass storepass keypass passin passout ";
static const char secret_last_words[] = " pass pw pat creds bearer ";
static const char key_words[] = " key auth sig signature cookie ";
static const char public_first_words[] = " cache public pub sort primary foreign partition group "
                                         "run print ";
static const char public_last_words[] =
    " file path dir fd stdin env name type url helper len length "
    "size max count limit timeout ttl ";
static const char switch_words[] = " enable disable without ";
static const char trivial_values[] = " yes no on off true false none . ";
static const char build_file_endings[] = " .c .cc .cpp .cxx .cu .h .hpp .i .s .o .lo .a .la .so ";
static const char authorization_schemes[] = " bearer basic token ";

static const char *const token_prefixes[] = {
    "ghp_",    "gho_",  "ghs_",  "ghu_",     "ghr_",     "github_pat_", "glpat-",
    "glcbt-",  "xoxb-", "xoxp-", "sk_live_", "sk_test_", "sk-proj-",    "sk-ant-",
    "pypi-Ag", "AKIA",  "ASIA",  "AIza",     "eyJ",
};

static bool is_listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list + 1; *at; at = strchr(at, ' ') + 1)
        if (strcspn(at, " ") == length && strncasecmp(at, word, length) == 0)
            return true;
    return false;
}

/* Names such as PGPASSWORD and -DTOKEN run their words together. */
static bool has_listed_ending(const char *list, const char *word, size_t length)
{
    for (const char *at = list + 1; *at; at = strchr(at, ' ') + 1) {
        size_t n = strcspn(at, " ");

        if (n <= length && strncasecmp(at, word + length - n, n) == 0)
            return true;
    }
    return false;
}

static bool is_name_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

typedef struct NameWord {
    const char *text;
    size_t length;
} NameWord;

/* Splits "--api-key", "API_KEY" or "apiKey" into its words, and returns their number. */
static size_t split_name(const char *name, size_t length, NameWord *words)
{
    size_t n = 0;

    for (size_t i = 0; i < length; i++) {
        unsigned char before = i > 0 ? name[i - 1] : '-', c = name[i];

        if (!isalpha(c))
            continue;
        if (n == 0 || !isalpha(before) || (islower(before) && isupper(c)))
            words[n++] = (NameWord){ name + i, 0 };
        words[n - 1].length++;
    }
    return n;
}

/* With ONLY_LAST_WORD, "token.c" in "token.c:12" is no secret's name. */
static Secrecy classify_name(const char *name, size_t length, bool only_last_word)
{
    NameWord words[NAME_BYTES_MAX];
    size_t skipped = length - MIN(length, NAME_BYTES_MAX);
    size_t n = split_name(name + skipped, length - skipped, words);

    if (n == 0)
        return SECRET_NEVER;

    if (n > 1 && is_listed(" string value ", words[n - 1].text, words[n - 1].length))
        n--;

    NameWord last = words[n - 1];
    if (is_listed(public_last_words, last.text, last.length) ||
        is_listed(" no ", words[0].text, words[0].length))
        return SECRET_NEVER;

    for (size_t i = only_last_word ? n - 1 : 0; i < n; i++)
        if (has_listed_ending(secret_endings, words[i].text, words[i].length))
            return SECRET_ALWAYS;

    if (n > 1 && is_listed(public_first_words, words[n - 2].text, words[n - 2].length))
        return SECRET_NEVER;
    if (is_listed(secret_last_words, last.text, last.length))
        return SECRET_ALWAYS;
    if (is_listed(" pwd ", last.text, last.length))
        return SECRET_UNLESS_PATH;
    if (!is_listed(key_words, last.text, last.length))
        return SECRET_NEVER;
    if (n > 1 && is_listed(" api access private ", words[n - 2].text, words[n - 2].length))
        return SECRET_ALWAYS;
    return SECRET_IF_LONG;
}

/* What the word after an option is. */
static Secrecy classify_option(unsigned contexts, const char *name, size_t length)
{
    const char *first = name + strspn(name, "-");
    bool is_short = first == name + 1;
    Secrecy of_name = classify_name(name, length, true);

    if (is_listed(" --user --proxy-user --proxy ", name, length) ||
        ((contexts & CONTEXT_CURL) && is_short && strchr("uUx", name[length - 1]) &&
         of_name == SECRET_NEVER))
        return SECRET_AFTER_COLON;
    if ((contexts & (CONTEXT_LOGIN | CONTEXT_SSHPASS)) && length == 2 && name[1] == 'p')
        return SECRET_ALWAYS;

    size_t first_length = strcspn(first, "-" BLANKS);
    bool may_be_macro = is_short && *first && strchr("DUILW", *first);
    if (of_name == SECRET_NEVER || is_listed(switch_words, first, first_length) ||
        (may_be_macro && of_name != SECRET_ALWAYS))
        return SECRET_NEVER;

    /* -lsecret and --with-auth have no value, but -ldap-password and --use-token have one. */
    if (may_be_macro || (is_short && strchr("fl", *first)) ||
        is_listed(" with use ", first, first_length))
        return SECRET_UNLESS_BUILD_ARGUMENT;
    return of_name;
}

static void follow_context(Scanner *scanner, const char *name, size_t length)
{
    static const struct {
        const char *names;
        Context context;
    } contexts[] = {
        { " curl ", CONTEXT_CURL },
        { " login ", CONTEXT_LOGIN },
        { " mysql mysqldump mysqladmin mariadb ", CONTEXT_MYSQL },
        { " sshpass ", CONTEXT_SSHPASS },
        { " set ", CONTEXT_SETTING },
    };

    /* As in -I/usr/include/mysql. */
    const char *start = name;
    while (start > scanner->word && !strchr(BLANKS, start[-1]))
        start--;
    if (startswith(start, "-I") || startswith(start, "-L"))
        return;

    ARRAY_FOREACH(known, contexts)
        if (is_listed(known->names, name, length))
            scanner->contexts |= known->context;
    if (is_listed(" ssh scp ", name, length))
        scanner->contexts &= ~(unsigned)CONTEXT_SSHPASS;
}

static void follow_quote(char *quote, char c)
{
    if (c == *quote)
        *quote = '\0';
    else if (!*quote && (c == '"' || c == '\''))
        *quote = c;
}

static void copy(Scanner *scanner, size_t length)
{
    for (size_t i = 0; i < length; i++)
        follow_quote(&scanner->quote, scanner->at[i]);
    buffer_append(scanner->out, scanner->at, length);
    scanner->at += length;
}

/* Closes a quote that the masked text closed, so that a second pass finds the same end. */
static void mask(Scanner *scanner, size_t length)
{
    bool is_closed = scanner->quote && memchr(scanner->at, scanner->quote, length);

    buffer_append(scanner->out, MASK, strlen(MASK));
    if (is_closed)
        buffer_append(scanner->out, &(char){ TAKE_VALUE(scanner->quote, '\0') }, 1);
    scanner->at += length;
}

/* Where a shell would end the word at TEXT, if QUOTE is open there. */
static const char *find_word_end(const char *text, char quote)
{
    for (; *text && (quote || !strchr(BLANKS ";&|", *text)); text++)
        if (*text == '\\' && text[1] && quote != '\'')
            text++;
        else
            follow_quote(&quote, *text);
    return text;
}

/* The length of the value at the scanner's position. */
static size_t measure_value(const Scanner *scanner)
{
    const char *start = scanner->at;

    if (!scanner->is_script)
        return strlen(start);

    size_t first_word = strcspn(start, BLANKS ";&|");
    if (start[first_word] == ' ' && is_listed(authorization_schemes, start, first_word))
        start += first_word + 1;

    /* An apostrophe in a comment can have made a quote seem open. */
    const char *end = find_word_end(start, scanner->quote);
    if (*start == scanner->quote && *start && !strchr(BLANKS, start[1]))
        end = MAX(end, find_word_end(start, '\0'));
    return end - scanner->at;
}

/* Whether it is a compiler's input, or a variable such as CFLAGS=-O2. */
static bool is_build_argument(const char *value, size_t length)
{
    size_t name = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");

    return has_listed_ending(build_file_endings, value, length) ||
           (name > 0 && name + 1 < length && value[name] == '=' && value[name + 1] != '=');
}

static bool is_secret(Secrecy secrecy, const char *value, size_t length)
{
    /* A key in base64 can begin with a slash too, but has no dot. */
    bool is_path = startswith(value, "./") ||
                   (*value == '/' && !memchr(value, '+', length) && !memchr(value, '=', length));
    bool is_surely_path =
        is_path && length > 1 && memchr(value + 1, '/', length - 1) && memchr(value, '.', length);

    /* Switches, such as -DUSE_TOKEN=ON, and small numbers. */
    if (length == 0 || is_surely_path || is_listed(trivial_values, value, length) ||
        (length <= 2 && strspn(value, DIGITS) >= length))
        return false;

    if (secrecy == SECRET_IF_LONG)
        return length >= KEY_BYTES_MIN && !is_path;
    if (secrecy == SECRET_UNLESS_BUILD_ARGUMENT)
        return !is_build_argument(value, length);
    return secrecy == SECRET_ALWAYS || (secrecy == SECRET_UNLESS_PATH && !is_path);
}

/* The scanner is at "USER" or "USER:PASSWORD". A long user is a token. */
static void scan_login(Scanner *scanner, size_t length)
{
    const char *start = scanner->at, *colon = memchr(start, ':', length);
    size_t user = colon ? (size_t)(colon - start) : length;

    if (user >= TOKEN_BYTES_MIN && !memchr(start, '@', user)) {
        mask(scanner, length);
    } else if (colon) {
        copy(scanner, user + 1);
        mask(scanner, length - user - 1);
    }
}

/* Masks the LENGTH bytes at the scanner's position if they are a secret. */
static void scan_value(Scanner *scanner, Secrecy secrecy, size_t length)
{
    const char *value = scanner->at, *colon = memchr(value, ':', length);

    if (secrecy != SECRET_AFTER_COLON) {
        if (is_secret(secrecy, value, length))
            mask(scanner, length);
        return;
    }

    /* Neither a URL, nor a HOST:PORT, nor the UID:GID of a container. */
    size_t rest = colon ? (size_t)(value + length - colon) - 1 : 0;
    bool is_number = rest > 0 && rest <= PORT_DIGITS_MAX && strspn(colon + 1, DIGITS) >= rest;
    if (colon && !startswith(colon, "://") && !is_number)
        scan_login(scanner, length);
}

/* The scanner is just past "://". A user or a password can hold '@', and a password '/'. */
static void scan_url(Scanner *scanner)
{
    const char *start = scanner->at, *at_sign = NULL, *after = start + strcspn(start, ":@/" BLANKS);
    bool has_port = *after == ':' && after[1 + strspn(after + 1, DIGITS)] == '/';

    if (*after != '@' && (*after != ':' || has_port || *start == '['))
        return;

    for (const char *end = start; *end && !strchr(BLANKS, *end) && !startswith(end, "://"); end++)
        if (*end == '@')
            at_sign = end;
        else if (*end == '/' && at_sign)
            break;
    if (at_sign)
        scan_login(scanner, at_sign - start);
}

static bool is_token(const char *text, size_t length)
{
    ARRAY_FOREACH(prefix, token_prefixes)
        if (length >= TOKEN_BYTES_MIN && startswith(text, *prefix))
            return true;
    return false;
}

/* The scanner is past a name, at "=VALUE". BEFORE is the byte ahead of that name. */
static void scan_assignment(Scanner *scanner, Secrecy secrecy, char before)
{
    copy(scanner, 1);
    if (secrecy == SECRET_NEVER)
        return;

    const char *value = scanner->at;
    bool is_query = (before == '?' || before == '&') && *value != '"' && *value != '\'';
    scan_value(scanner, secrecy, is_query ? strcspn(value, "&" BLANKS) : measure_value(scanner));
}

/* Masks the word at the scanner's position, which follows an option, unless it is an option too. */
static void scan_option_value(Scanner *scanner, Secrecy secrecy, size_t length)
{
    const char *value = scanner->at;

    if (*value != '-' || (value[1] != '-' && length >= TOKEN_BYTES_MIN))
        scan_value(scanner, secrecy, length);
}

/* The scanner is past an option, which may be in quotes and be followed by its value. */
static void scan_option(Scanner *scanner, Secrecy secrecy)
{
    if (secrecy == SECRET_NEVER)
        return;

    copy(scanner, strspn(scanner->at, QUOTES));
    while (*scanner->at && (strchr(BLANKS, *scanner->at) || startswith(scanner->at, "\\\n")))
        copy(scanner, 1);

    if (*scanner->at) {
        scanner->is_script = true;
        scan_option_value(scanner, secrecy, measure_value(scanner));
    } else {
        scanner->next = secrecy;
    }
}

/* The scanner is past a name. SEPARATOR is the ':' of a header or of JSON, or a '=' after a
 * blank. */
static void scan_member(Scanner *scanner, Secrecy secrecy, const char *separator)
{
    /* "user-auth:1.2" is more likely an image and its tag. */
    bool is_bare = separator == scanner->at && !strchr(BLANKS, separator[1]);

    if (secrecy == SECRET_NEVER || (secrecy == SECRET_IF_LONG && is_bare))
        return;

    scanner->is_script |= memchr(scanner->at, ' ', separator - scanner->at) != NULL;
    copy(scanner, separator + 1 - scanner->at);
    copy(scanner, strspn(scanner->at, " \t"));
    scan_value(scanner, secrecy, measure_value(scanner));
}

/* For curl's -uUSER:PASSWORD and mysql's -pPASSWORD. Returns whether the scanner was at one of
 * those, whose name has LENGTH bytes. */
static bool scan_attached_value(Scanner *scanner, size_t length)
{
    const char *name = scanner->at;

    if (name[0] != '-' || !name[1] || strchr(BLANKS, name[2]) ||
        (name[2] == scanner->quote && strchr(BLANKS, name[3])))
        return false;

    if (name[1] == 'p' && (scanner->contexts & (CONTEXT_LOGIN | CONTEXT_MYSQL | CONTEXT_SSHPASS))) {
        copy(scanner, strlen("-p"));
        scan_value(scanner, SECRET_ALWAYS, measure_value(scanner));

        /* It may also be another program's -password, with the value after it. */
        if (scanner->at == name + length)
            scan_option(scanner, classify_name(name, length, true));
        return true;
    }

    /* The "u" can follow other letters, as in -sume:PASSWORD. */
    const char *u = name[1] == '-' ? NULL : memchr(name, 'u', length);
    bool has_own_value =
        name[length] == '=' || strchr(BLANKS, name[length + strspn(name + length, QUOTES)]);
    if (u && (scanner->contexts & CONTEXT_CURL) && !has_own_value) {
        copy(scanner, u + 1 - name);
        scan_value(scanner, SECRET_AFTER_COLON, measure_value(scanner));
        return true;
    }
    return false;
}

static void scan_name(Scanner *scanner)
{
    const char *name = scanner->at, *after = name;
    char before = name > scanner->word ? name[-1] : '\0';

    while (is_name_byte(*after))
        after++;

    size_t length = after - name;
    if (is_token(name, length)) {
        mask(scanner, length);
        return;
    }
    if (scan_attached_value(scanner, length))
        return;

    const char *unquoted = after + strspn(after, "\\" QUOTES);
    const char *separator = unquoted + strspn(unquoted, " \t");
    bool ends_word = strchr(BLANKS, *unquoted);

    copy(scanner, length);
    if (startswith(after, "://")) {
        copy(scanner, strlen("://"));
        scan_url(scanner);
    } else if (*after == '=') {
        bool is_login = is_listed(" --user --proxy-user --proxy ", name, length);

        scan_assignment(scanner, is_login ? SECRET_AFTER_COLON : classify_name(name, length, false),
                        before);
    } else if (*name == '-' && ends_word) {
        scan_option(scanner, classify_option(scanner->contexts, name, length));
    } else if ((*separator == ':' || *separator == '=') && separator[1] != *separator) {
        scan_member(scanner, classify_name(name, length, true), separator);
    } else if (ends_word) {
        if (scanner->contexts & CONTEXT_SETTING)
            scan_option(scanner, classify_name(name, length, false));
        follow_context(scanner, name, length);
    }
}

/* Appends WORD with its NUL. The scanner is as the word before has left it. */
static void scan_word(Scanner *scanner, const char *word, bool is_script)
{
    Secrecy secrecy = TAKE_VALUE(scanner->next, SECRET_NEVER);

    scanner->word = scanner->at = word;
    scanner->quote = '\0';
    scanner->is_script = is_script;
    if (secrecy != SECRET_NEVER)
        scan_option_value(scanner, secrecy, strlen(word));

    while (*scanner->at) {
        if (is_name_byte(*scanner->at)) {
            scan_name(scanner);
            continue;
        }

        scanner->is_script |= strchr(BLANKS, *scanner->at) != NULL;
        if (strchr(";&\n", *scanner->at) && scanner->at > word && scanner->at[-1] != '\\')
            scanner->contexts &= ~(unsigned)CONTEXT_SETTING;
        copy(scanner, 1);
    }
    buffer_append(scanner->out, "", 1);
}

void mask_command_line(const char *words, size_t size, Buffer *out)
{
    Scanner scanner = { .out = out };
    bool is_script = false;

    for (const char *word = words; word < words + size; word += strlen(word) + 1) {
        scan_word(&scanner, word, is_script);
        is_script = is_listed(" -c -ec -lc -xc -exc ", word, strlen(word));
    }
}

char *mask_credentials(const char *word)
{
    Buffer out = {};

    scan_word(&(Scanner){ .out = &out }, word, false);
    return (char *)out.items;
}

char *mask_label(const char *name, const char *value)
{
    Secrecy secrecy = classify_name(name, strlen(name), false);

    /* Labels name builds, and "key" or "pass" is a natural name for one. */
    if (secrecy == SECRET_ALWAYS && strcasecmp(name, "pass") != 0 &&
        is_secret(secrecy, value, strlen(value)))
        return must_strdup(MASK);
    return mask_credentials(value);
}
