/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/code-lines.h"

#include <ctype.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/base/io.h"
#include "common/base/text.h"

#define HASH_MASK ((UINT32_C(1) << 4 * CODE_HASH_DIGITS) - 1)

void source_code_done(SourceCode *code)
{
    vector_free(&code->lines);
    vector_free(&code->texts);
    vector_free(&code->text_offsets);
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Returns the end of the string or character literal that begins at AT. */
static const char *skip_literal(const char *at, const char *end)
{
    char quote = *at++;

    while (at < end && *at != quote)
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at < end ? at + 1 : end;
}

static bool is_pair(const char *at, const char *end, const char *pair)
{
    return end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

/* Appends the code of one line to OUT, with a space only between two words. */
static void normalize_line(const char *at, const char *end, bool *is_in_comment, Buffer *out)
{
    bool follows_word = false, follows_space = false;

    while (at < end && (*is_in_comment || !is_pair(at, end, "//"))) {
        if (is_pair(at, end, *is_in_comment ? "*/" : "/*")) {
            *is_in_comment = !*is_in_comment;
            follows_space = true;
            at += 2;
        } else if (*is_in_comment || isspace((unsigned char)*at) || *at == '\\' || !*at) {
            follows_space = true;
            at++;
        } else {
            /* A quote behind a digit separates thousands. */
            bool is_literal =
                *at == '"' || (*at == '\'' && (!follows_word || !isxdigit((unsigned char)at[-1])));
            const char *next = is_literal ? skip_literal(at, end) : at + 1;

            if (follows_word && follows_space && is_word_character(*at))
                VECTOR_PUSH(out, ' ');
            buffer_append(out, at, (size_t)(next - at));
            follows_word = is_word_character(*at);
            follows_space = false;
            at = next;
        }
    }
}

/* Compilers end a line at LF, CR LF or CR. */
void source_code_parse(SourceCode *code, const char *text, size_t size)
{
    const char *end = text + size;
    bool is_in_comment = false;

    if (size >= strlen(BYTE_ORDER_MARK) && startswith(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    for (uint32_t number = 1; text < end; number++) {
        const char *line_end = text;
        size_t offset = code->texts.n;

        while (line_end < end && *line_end != '\n' && *line_end != '\r')
            line_end++;
        normalize_line(text, line_end, &is_in_comment, &code->texts);
        text = line_end + (is_pair(line_end, end, "\r\n") ? 2 : line_end < end);
        if (code->texts.n == offset)
            continue;

        uint64_t hash = XXH3_64bits(code->texts.items + offset, code->texts.n - offset);
        VECTOR_PUSH(&code->lines, { number, (uint32_t)hash & HASH_MASK });
        VECTOR_PUSH(&code->text_offsets, (uint32_t)offset);
        VECTOR_PUSH(&code->texts, '\0');
    }
}

int source_code_read(SourceCode *code, const char *path)
{
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    _cleanup_free_ char *text = NULL;
    struct stat status;
    size_t size;

    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    if (!S_ISREG(status.st_mode))
        return -EBADF;
    if (status.st_size > (off_t)SOURCE_BYTES_MAX)
        return -EFBIG;

    int r = read_all(fd, &text, &size);
    if (r < 0)
        return r;
    source_code_parse(code, text, size);
    return 0;
}

/* A mangled name has each identifier behind its length. Any other may have a suffix. */
static bool name_has_word(const char *name, const char *word, size_t length)
{
    if (!startswith(name, "_Z"))
        return strcspn(name, ".") == length && strncmp(name, word, length) == 0;

    _cleanup_free_ char *mangled = must_asprintf("%zu%.*s", length, (int)length, word);
    return strstr(name, mangled);
}

bool source_code_declares(const SourceCode *code, size_t index, const char *name)
{
    const char *at = (const char *)code->texts.items + code->text_offsets.items[index];

    while (*at) {
        size_t length = 0;

        while (is_word_character(at[length]))
            length++;
        if (length > 0 && strchr("()<", at[length]) && name_has_word(name, at, length))
            return true;
        at += MAX(length, 1);
    }
    return false;
}

bool source_code_may_declare(const SourceCode *code, size_t index, const char *name)
{
    const char *text = (const char *)code->texts.items + code->text_offsets.items[index];
    size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");

    return source_code_declares(code, index, name) || (capitals > 0 && text[capitals] == '(') ||
           strchr(name, '.') ||
           (startswith(name, "_Z") && (strchr(text, '[') || strstr(text, "operator") ||
                                       startswith(text, "class") || startswith(text, "struct")));
}
