/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses a portable profile. It comes with a package's source, and is trusted no further: it can
 * name no file outside the source tree, and no flag. */
#include "client/pgo/portable/portable.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/base/io.h"
#include "common/base/parse.h"
#include "common/base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define LINE_MAX_NUMBER INT32_MAX

/* So that no sum overflows. */
#define COUNT_MAX (UINT64_C(1) << 48)
#define TOTAL_MAX (UINT64_C(1) << 56)

typedef struct Parser {
    Portable *profile;
    VECTOR(char *) words; /* of the current row */
    uint32_t function;    /* the innermost whose braces are open */
    uint32_t depth;
    uint32_t source; /* the file whose hashes are being read */
    uint64_t total;
    bool has_version, has_ended;
    Error *error;
} Parser;

void portable_done(Portable *profile)
{
    VECTOR_FOREACH(file, &profile->files)
        vector_free(&file->lines);
    vector_free(&profile->binaries);
    vector_free(&profile->files);
    vector_free(&profile->functions);
    vector_free(&profile->lines);
    vector_free(&profile->blocks);
    vector_free(&profile->calls);
    interner_free(&profile->texts);
    interner_free(&profile->file_ids);
}

static int refuse(const Parser *parser, const char *word, const char *complaint)
{
    return error_set(parser->error, -EBADMSG, "'%.80s' %s", word, complaint);
}

static bool is_keyword(const char *word, const char *keyword)
{
    return strcasecmp(word, keyword) == 0;
}

/* Returns the value if WORD is KEY=VALUE. */
static const char *value_of(const char *word, const char *key)
{
    size_t length = strlen(key);

    return strncasecmp(word, key, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static int parse_number(const Parser *parser, const char *word, uint64_t max, uint32_t *ret)
{
    uint64_t value;

    if (parse_unsigned(word, max, &value) < 0)
        return refuse(parser, word, "is not a number, or too large");
    *ret = (uint32_t)value;
    return 0;
}

static int parse_count(Parser *parser, const char *word, uint64_t *ret)
{
    if (parse_unsigned(word, COUNT_MAX, ret) < 0)
        return refuse(parser, word, "is not a count, or too large");

    parser->total += *ret;
    return parser->total <= TOTAL_MAX ? 0 : refuse(parser, word, "makes the total too large");
}

/* Decodes each %XX in place. */
static int decode(const Parser *parser, char *word)
{
    for (const char *at = strchr(word, '%'); at; at = strchr(at + 1, '%'))
        if (strspn(at + 1, HEX_DIGITS) < 2 || startswith(at, "%00"))
            return refuse(parser, word, "has a % that is no escape");

    char *out = word;
    for (const char *at = word; *at; out++)
        if (*at == '%') {
            *out = (char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16);
            at += 3;
        } else {
            *out = *at++;
        }
    *out = '\0';
    return 0;
}

static const char *keep(const Parser *parser, const char *text)
{
    return interner_text(&parser->profile->texts, intern(&parser->profile->texts, 0, text));
}

/* A name goes into LLVM's text format, where a line end would begin another row. */
static int parse_name(const Parser *parser, char *word, const char **ret)
{
    int r = decode(parser, word);
    if (r < 0)
        return r;
    if (strpbrk(word, "\n\r"))
        return refuse(parser, word, "is not a name");

    *ret = keep(parser, word);
    return 0;
}

static bool leaves_tree(const char *path)
{
    _cleanup_free_ char *framed = must_asprintf("/%s/", path);

    return strstr(framed, "//") || strstr(framed, "/../");
}

/* WORD is a path, or <NAME> for a file outside the source tree. */
static int parse_file(const Parser *parser, char *word, uint32_t *ret)
{
    Portable *profile = parser->profile;
    size_t length = strlen(word);
    bool is_outside = length >= 2 && word[0] == '<' && word[length - 1] == '>';

    if (is_outside) {
        word[length - 1] = '\0';
        word++;
    }

    int r = decode(parser, word);
    if (r < 0)
        return r;
    if (!is_outside && leaves_tree(word))
        return refuse(parser, word, "is not a path inside the source tree");

    *ret = intern(&profile->file_ids, is_outside, word);
    if (*ret > profile->files.n)
        VECTOR_PUSH(&profile->files,
                    { interner_text(&profile->file_ids, *ret), .is_outside = is_outside });
    return 0;
}

/* WORD is [FILE:]LINE[.DISCRIMINATOR]. The default file is that of the open function. */
static int parse_place(const Parser *parser, char *word, PortablePlace *ret)
{
    char *colon = strrchr(word, ':'), *rest = colon ? colon + 1 : word;
    int r = 0;

    *ret = (PortablePlace){};
    if (colon) {
        *colon = '\0';
        r = parse_file(parser, word, &ret->file);
    } else if (parser->function) {
        ret->file = portable_function(parser->profile, parser->function)->declaration.file;
    } else {
        r = refuse(parser, word, "is not of the form FILE:LINE");
    }
    if (r < 0)
        return r;

    r = parse_number(parser, strsep(&rest, "."), LINE_MAX_NUMBER, &ret->line);
    if (r < 0 || !rest)
        return r;
    return parse_number(parser, rest, UINT16_MAX, &ret->discriminator);
}

static int parse_attribute(Parser *parser, const char *word, PortableFunction *function)
{
    if (value_of(word, "entries"))
        return parse_count(parser, value_of(word, "entries"), &function->head);
    if (value_of(word, "bytes"))
        return parse_count(parser, value_of(word, "bytes"), &function->own_bytes);
    if (value_of(word, "first"))
        return parse_count(parser, value_of(word, "first"), &function->first_run);

    if (is_keyword(word, "plain-name"))
        function->has_plain_name = true;
    else if (is_keyword(word, "vector-loop"))
        function->has_vector_loop = true;
    else if (is_keyword(word, "computed-gotos"))
        function->has_computed_gotos = true;
    else
        return refuse(parser, word, "is no attribute of a function");
    return 0;
}

/* The N WORDS are a name, a declaration, attributes, and a brace if a body follows. */
static int parse_function(Parser *parser, char **words, size_t n, PortablePlace call_site)
{
    PortableFunction function = { .caller = parser->function, .call_site = call_site };
    bool has_body = n > 0 && streq(words[n - 1], "{");

    n -= has_body;
    if (n < 2)
        return error_set(parser->error, -EBADMSG, "a function lacks its name or its place");

    int r = parse_name(parser, words[0], &function.name)
                ?: parse_place(parser, words[1], &function.declaration);
    for (size_t i = 2; i < n && r == 0; i++)
        r = parse_attribute(parser, words[i], &function);
    if (r < 0)
        return r;

    VECTOR_PUSH(&parser->profile->functions, function);
    if (!has_body)
        return 0;
    if (++parser->depth > PORTABLE_DEPTH_MAX)
        return error_set(parser->error, -EBADMSG, "calls are nested more than %d deep",
                         PORTABLE_DEPTH_MAX);
    parser->function = (uint32_t)parser->profile->functions.n;
    return 0;
}

/* WORD is .DISCRIMINATOR=COUNT, or for a redundant count has ~ in place of =. */
static int parse_block(Parser *parser, char *word, PortableLine *line)
{
    char *sign = strpbrk(word, "=~");

    if (*word != '.' || !sign)
        return refuse(parser, word, "is not a count of a block");

    PortableBlock block = { .is_redundant = *sign == '~' };
    *sign = '\0';
    int r = parse_number(parser, word + 1, UINT16_MAX, &block.discriminator)
                ?: parse_count(parser, sign + 1, &block.count);
    if (r < 0)
        return r;

    VECTOR_PUSH(&parser->profile->blocks, block);
    line->n_blocks++;
    return 0;
}

static int parse_line(Parser *parser, char **words, size_t n, PortablePlace place)
{
    PortableLine line = { parser->function, place,
                          .first_block = (uint32_t)parser->profile->blocks.n };

    int r = parse_count(parser, words[0], &line.highest);
    line.lowest = line.highest;
    for (size_t i = 1; i < n && r == 0; i++)
        r = value_of(words[i], "lowest")
                ? parse_count(parser, value_of(words[i], "lowest"), &line.lowest)
                : parse_block(parser, words[i], &line);
    VECTOR_PUSH(&parser->profile->lines, line);
    return r;
}

static int parse_call(Parser *parser, char **words, size_t n, PortablePlace place)
{
    PortableCall call = { parser->function, .place = place };

    if (n != 2)
        return refuse(parser, "calls", "takes a name and a count");

    int r =
        parse_name(parser, words[0], &call.target) ?: parse_count(parser, words[1], &call.count);
    VECTOR_PUSH(&parser->profile->calls, call);
    return r;
}

static int parse_body_row(Parser *parser, char **words, size_t n)
{
    PortablePlace place;

    if (n == 1 && streq(words[0], "}")) {
        parser->function = portable_function(parser->profile, parser->function)->caller;
        parser->depth--;
        return 0;
    }
    if (n < 2)
        return refuse(parser, words[0], "is not a line with a count");

    int r = parse_place(parser, words[0], &place);
    if (r < 0)
        return r;
    if (is_keyword(words[1], "inlines"))
        return parse_function(parser, words + 2, n - 2, place);
    if (is_keyword(words[1], "calls"))
        return parse_call(parser, words + 2, n - 2, place);
    return parse_line(parser, words + 1, n - 1, place);
}

/* The words are a line's number, and the hashes of that line and those that follow it. A dash
 * stands for a line without code. */
static int parse_hashes(const Parser *parser, char **words, size_t n)
{
    CodeLines *lines = &parser->profile->files.items[parser->source - 1].lines;
    uint32_t number = 0;

    int r = parse_number(parser, words[0], LINE_MAX_NUMBER, &number);
    if (r < 0)
        return r;
    if (number <= (lines->n > 0 ? lines->items[lines->n - 1].number : 0))
        return refuse(parser, words[0], "is out of order");

    for (size_t i = 1; i < n; i++, number++) {
        if (streq(words[i], "-"))
            continue;
        if (strspn(words[i], HEX_DIGITS) != CODE_HASH_DIGITS || words[i][CODE_HASH_DIGITS])
            return refuse(parser, words[i], "is not the hash of a line");
        VECTOR_PUSH(lines, { number, (uint32_t)strtoul(words[i], NULL, 16) });
    }
    return 0;
}

static int parse_binary(Parser *parser, char **words, size_t n)
{
    PortableBinary binary = {};

    int r = parse_name(parser, words[0], &binary.name);
    for (size_t i = 1; i < n && r == 0; i++)
        if (value_of(words[i], "samples"))
            r = parse_count(parser, value_of(words[i], "samples"), &binary.samples);
        else if (is_keyword(words[i], "interposable"))
            binary.is_interposable = true;
        else
            r = refuse(parser, words[i], "is no attribute of a binary");
    VECTOR_PUSH(&parser->profile->binaries, binary);
    return r;
}

static int parse_compiler(const Parser *parser, char **words, size_t n)
{
    if (n == 2 && is_keyword(words[0], "gcc"))
        return parse_number(parser, words[1], UINT16_MAX, &parser->profile->gcc);

    parser->profile->is_mixed_build = is_keyword(words[0], "mixed");
    if (n == 1 && (parser->profile->is_mixed_build || is_keyword(words[0], "llvm")))
        return 0;
    return refuse(parser, words[0], "is not 'gcc VERSION', 'llvm' or 'mixed'");
}

static int parse_top_row(Parser *parser, char **words, size_t n)
{
    Portable *profile = parser->profile;

    if (isdigit((unsigned char)*words[0]) && parser->source)
        return parse_hashes(parser, words, n);

    parser->source = 0;
    if (is_keyword(words[0], "function"))
        return parse_function(parser, words + 1, n - 1, (PortablePlace){});
    if (is_keyword(words[0], "source") && n == 2)
        return parse_file(parser, words[1], &parser->source);
    if (is_keyword(words[0], "binary") && n >= 2)
        return parse_binary(parser, words + 1, n - 1);
    if (is_keyword(words[0], "compiler") && n >= 2)
        return parse_compiler(parser, words + 1, n - 1);
    if (is_keyword(words[0], "machine") && n == 2)
        return parse_name(parser, words[1], &profile->machine);

    if (is_keyword(words[0], "branch-stacks") && n == 1)
        profile->has_branch_stacks = true;
    else if (is_keyword(words[0], "end") && n == 1)
        parser->has_ended = true;
    else
        return refuse(parser, words[0], "begins no row that a profile has");
    return 0;
}

static int refuse_other_file(Error *error)
{
    return error_set(error, -EMEDIUMTYPE, "it is no profile from 'profctl pgo train'");
}

static int parse_version(Parser *parser, char **words, size_t n)
{
    uint64_t version;

    if (n != 2 || !is_keyword(words[0], PORTABLE_MAGIC) ||
        parse_unsigned(words[1], UINT64_MAX, &version) < 0 || version == 0)
        return refuse_other_file(parser->error);
    if (version > PORTABLE_VERSION)
        return error_set(parser->error, -EOPNOTSUPP,
                         "it has version %s, and this profctl reads only version %d; upgrade "
                         "profctl, or train again",
                         words[1], PORTABLE_VERSION);

    parser->has_version = true;
    return 0;
}

static int parse_row(Parser *parser, char *row)
{
    char *state = NULL;

    parser->words.n = 0;
    for (char *word = strtok_r(row, " \t\f\v", &state); word && *word != '#';
         word = strtok_r(NULL, " \t\f\v", &state)) {
        parser->profile->id = XXH3_64bits_withSeed(word, strlen(word), parser->profile->id);
        VECTOR_PUSH(&parser->words, word);
    }

    char **words = parser->words.items;
    size_t n = parser->words.n;
    if (n == 0)
        return 0;
    if (!parser->has_version)
        return parse_version(parser, words, n);
    if (parser->has_ended)
        return refuse(parser, words[0], "follows the end");
    return parser->function ? parse_body_row(parser, words, n) : parse_top_row(parser, words, n);
}

static int check_whole(const Parser *parser)
{
    const Portable *profile = parser->profile;

    if (!parser->has_version)
        return refuse_other_file(parser->error);
    if (!parser->has_ended)
        return error_set(parser->error, -EBADMSG, "it is cut short: its last row is not 'end'");
    if (!profile->machine)
        return error_set(parser->error, -EBADMSG, "it has no row 'machine'");
    VECTOR_FOREACH(line, &profile->lines)
        if (line->highest > 0)
            return 0;
    return error_set(parser->error, -EBADMSG, "it has no counts");
}

int portable_parse(Portable *profile, char *text, size_t size, Error *error)
{
    Parser parser = { profile, .error = error };
    char *end = text + size;
    int r = 0;

    if (startswith(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    for (size_t number = 1; text < end && r == 0; number++) {
        char *row = text, *row_end = text + strcspn(text, "\r\n");

        text = row_end + (startswith(row_end, "\r\n") ? 2 : 1);
        if (!*row_end && row_end < end) {
            r = parser.has_version ? error_set(error, -EBADMSG, "it has a NUL byte")
                                   : refuse_other_file(error);
        } else {
            *row_end = '\0';
            r = parse_row(&parser, row);
        }
        if (r == -EBADMSG)
            error_format(error, "line %zu: %s", number, error->message);
    }
    vector_free(&parser.words);
    return r ?: check_whole(&parser);
}

int portable_load(Portable *profile, const char *path, Error *error)
{
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    _cleanup_free_ char *text = NULL;
    struct stat status;
    size_t size;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set_errno(error, "cannot open %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EBADF, "cannot read %s: it is not a regular file", path);
    if (status.st_size > (off_t)PORTABLE_BYTES_MAX)
        return error_set(error, -EFBIG, "cannot read %s: it is over the limit of 1 GiB", path);

    int r = read_all(fd, &text, &size);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", path);
    r = portable_parse(profile, text, size, error);
    return r < 0 ? error_set(error, r, "cannot read %s: %s", path, error->message) : 0;
}
