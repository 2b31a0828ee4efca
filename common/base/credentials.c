/* A word of a command line can hold a whole shell script, a URL, a header or JSON. So one scanner
 * goes through each word, keeps track of quotes, and asks at each name whether a secret follows.
 * Where the end of a secret is in doubt, it masks too much. */
#include "common/base/credentials.h"

#include <ctype.h>

#include "common/base/alloc.h"

#define MASK "***"
#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

#define NAME_BYTES_MAX 128
/* The value of a name such as "key" is taken for a secret from this length on. */
#define KEY_BYTES_MIN 8
/* Text without a name is taken for a token from this length on. */
#define TOKEN_BYTES_MIN 20

typedef enum Secrecy {
    SECRET_NEVER,
    SECRET_IF_LONG,
    SECRET_UNLESS_PATH,
    SECRET_ALWAYS,
    SECRET_AFTER_COLON, /* USER:PASSWORD */
} Secrecy;

typedef struct Scanner {
    const char *at;
    Buffer *out;
    char quote;     /* the one that is open, or NUL */
    bool is_script; /* blanks separate values; otherwise a value lasts to the end of the word */
    Secrecy next;   /* of the next word, if this one ends with an option */
} Scanner;

/* Each list has a space before and after each of its words. */
static const char secret_endings[] = " token secret secrets password passwd passphrase apikey "
                                     "credential credentials authorization sshpass storepass "
                                     "keypass passin passout ";
static const char secret_last_words[] = " pass pw pat creds bearer ";
static const char key_words[] = " key auth sig signature cookie ";
static const char public_key_words[] = " cache public pub sort primary foreign partition group ";
static const char reference_words[] = " file path dir fd stdin env name type url helper ";
static const char trivial_values[] = " yes no on off true false none ";
static const char authorization_schemes[] = " bearer basic token ";

static const char *const token_prefixes[] = {
    "ghp_",  "gho_",  "ghs_",     "ghu_",    "ghr_", "github_pat_", "glpat-",
    "xoxb-", "xoxp-", "sk_live_", "pypi-Ag", "AKIA", "AIza",        "eyJ",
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
        if (!isalpha(before) || (islower(before) && isupper(c)))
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

    NameWord last = words[n - 1];
    if (is_listed(reference_words, last.text, last.length) ||
        is_listed(" no ", words[0].text, words[0].length))
        return SECRET_NEVER;

    for (size_t i = only_last_word ? n - 1 : 0; i < n; i++)
        if (has_listed_ending(secret_endings, words[i].text, words[i].length))
            return SECRET_ALWAYS;

    if (is_listed(secret_last_words, last.text, last.length))
        return SECRET_ALWAYS;
    if (is_listed(" pwd ", last.text, last.length))
        return SECRET_UNLESS_PATH;
    if (!is_listed(key_words, last.text, last.length))
        return SECRET_NEVER;
    if (n > 1 && is_listed(" api access private ", words[n - 2].text, words[n - 2].length))
        return SECRET_ALWAYS;
    if (n > 1 && is_listed(public_key_words, words[n - 2].text, words[n - 2].length))
        return SECRET_NEVER;
    return SECRET_IF_LONG;
}

static Secrecy classify_option(const char *name, size_t length)
{
    if (is_listed(" -u --user --proxy-user ", name, length))
        return SECRET_AFTER_COLON;
    return classify_name(name, length, true);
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

/* The length of the value at the scanner's position, as a shell would read it in a script. */
static size_t measure_value(const Scanner *scanner)
{
    const char *end = scanner->at;
    char quote = scanner->quote;

    if (!scanner->is_script)
        return strlen(end);

    size_t first_word = strcspn(end, BLANKS ";&|");
    if (end[first_word] == ' ' && is_listed(authorization_schemes, end, first_word))
        end += first_word + 1;

    for (; *end && (quote || !strchr(BLANKS ";&|", *end)); end++)
        if (*end == '\\' && end[1] && quote != '\'')
            end++;
        else
            follow_quote(&quote, *end);
    return end - scanner->at;
}

static bool is_secret(Secrecy secrecy, const char *value, size_t length)
{
    bool is_path = *value == '/' || startswith(value, "./");

    /* Switches, such as -DUSE_TOKEN=ON, and small numbers. */
    if (length == 0 || is_listed(trivial_values, value, length) ||
        (length <= 2 && strspn(value, DIGITS) >= length))
        return false;

    if (secrecy == SECRET_IF_LONG)
        return length >= KEY_BYTES_MIN && !is_path;
    return secrecy == SECRET_ALWAYS || (secrecy == SECRET_UNLESS_PATH && !is_path);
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

    /* Neither a URL nor the UID:GID of a container. */
    if (colon && !startswith(colon, "://") && strspn(value, DIGITS) < (size_t)(colon - value)) {
        copy(scanner, colon + 1 - value);
        mask(scanner, value + length - scanner->at);
    }
}

/* The scanner is just past "://". A password can hold '@' and '/', though it should not. */
static void scan_url(Scanner *scanner)
{
    const char *start = scanner->at, *at_sign = NULL, *end = start;
    size_t user = strcspn(start, ":@/" BLANKS);
    bool has_colon = start[user] == ':';
    bool has_port = has_colon && start[user + 1 + strspn(start + user + 1, DIGITS)] == '/';

    if (start[user] != '@' && (!has_colon || has_port || *start == '['))
        return;

    for (; *end && !strchr(BLANKS, *end) && !startswith(end, "://"); end++)
        if (*end == '@')
            at_sign = end;
        else if (*end == '/' && at_sign)
            break;
    if (!at_sign)
        return;

    if (user >= TOKEN_BYTES_MIN) {
        mask(scanner, at_sign - start);
    } else if (has_colon) {
        copy(scanner, user + 1);
        mask(scanner, at_sign - scanner->at);
    }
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

/* The scanner is past an option, which may be followed by its value. */
static void scan_option(Scanner *scanner, Secrecy secrecy)
{
    copy(scanner, strspn(scanner->at, BLANKS));
    if (!*scanner->at) {
        scanner->next = secrecy;
    } else if (secrecy != SECRET_NEVER && *scanner->at != '-') {
        scanner->is_script = true;
        scan_value(scanner, secrecy, measure_value(scanner));
    }
}

static void scan_name(Scanner *scanner, char before)
{
    const char *name = scanner->at, *after = name;

    while (is_name_byte(*after))
        after++;

    size_t length = after - name;
    if (is_token(name, length)) {
        mask(scanner, length);
        return;
    }

    /* A header's "NAME: VALUE", or a member of a JSON object. */
    const char *colon = after + strspn(after, "\\\"'");
    bool is_option = *name == '-';

    copy(scanner, length);
    if (startswith(after, "://")) {
        copy(scanner, strlen("://"));
        scan_url(scanner);
    } else if (*after == '=') {
        scan_assignment(scanner,
                        is_listed(" --user --proxy-user ", name, length)
                            ? SECRET_AFTER_COLON
                            : classify_name(name, length, false),
                        before);
    } else if (*colon == ':' && colon[1] != ':' && before != '/') {
        Secrecy secrecy = classify_name(name, length, true);

        copy(scanner, colon + 1 - after);
        if (secrecy != SECRET_NEVER) {
            copy(scanner, strspn(scanner->at, " \t"));
            scan_value(scanner, secrecy, measure_value(scanner));
        }
    } else if (is_option && strchr(BLANKS, *after)) {
        scanner->is_script |= *after != '\0';
        scan_option(scanner, classify_option(name, length));
    }
}

/* Appends WORD with its NUL. SECRECY is what the word before it says. Returns that of the next. */
static Secrecy scan_word(const char *word, Secrecy secrecy, bool is_script, Buffer *out)
{
    Scanner scanner = { .at = word, .out = out, .is_script = is_script };

    if (secrecy != SECRET_NEVER && !startswith(word, "--"))
        scan_value(&scanner, secrecy, strlen(word));

    while (*scanner.at) {
        if (is_name_byte(*scanner.at)) {
            scan_name(&scanner, scanner.at > word ? scanner.at[-1] : '\0');
        } else {
            scanner.is_script |= strchr(BLANKS, *scanner.at) != NULL;
            copy(&scanner, 1);
        }
    }
    buffer_append(out, "", 1);
    return scanner.next;
}

void mask_command_line(const char *words, size_t size, Buffer *out)
{
    Secrecy secrecy = SECRET_NEVER;
    bool is_script = false;

    for (const char *word = words; word < words + size; word += strlen(word) + 1) {
        secrecy = scan_word(word, secrecy, is_script, out);
        is_script = is_listed(" -c -ec -lc -xc -exc ", word, strlen(word));
    }
}

char *mask_credentials(const char *word)
{
    Buffer out = {};

    scan_word(word, SECRET_NEVER, false, &out);
    return (char *)out.items;
}

char *mask_label(const char *name, const char *value)
{
    Secrecy secrecy = classify_name(name, strlen(name), false);

    /* Labels name builds, and "key" or "signature" is a natural name for one. */
    if (secrecy != SECRET_IF_LONG && is_secret(secrecy, value, strlen(value)))
        return must_strdup(MASK);
    return mask_credentials(value);
}
