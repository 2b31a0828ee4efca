/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/script-stack.h"

#include <limits.h>
#include <unistr.h>

#define WORD_BYTES 8
/* Python keeps each byte of a path that is not UTF-8 as a code point from here on. */
#define ESCAPED_BYTES_START 0xdc80
#define REPLACEMENT_CHARACTER 0xfffd
#define UTF8_BYTES_MAX 4

static const char *const body_names[] = {
    [SCRIPT_MAIN_PROGRAM] = "main::(script)",
    [SCRIPT_REQUIRED_FILE] = "main::(require)",
    [SCRIPT_EVAL_STRING] = "main::(eval)",
};

static bool has_name(const ScriptFrame *frame)
{
    if (frame->body == SCRIPT_FUNCTION)
        return frame->name != SCRIPT_NO_TEXT;
    return frame->body < ELEMENTSOF(body_names);
}

static void count_from_leaf(ScriptStack *script, uint32_t n_loops)
{
    for (size_t i = 0; i < script->n / 2; i++) {
        PlacedFrame outer = script->frames[i];

        script->frames[i] = script->frames[script->n - 1 - i];
        script->frames[script->n - 1 - i] = outer;
    }
    for (size_t i = 0; i < script->n; i++)
        script->frames[i].loop = n_loops - script->frames[i].loop;
}

void script_stack_parse(RuntimeKind kind, Cursor state, ScriptStack *ret)
{
    ScriptLoop loop = {};
    uint32_t n_loops = 0;
    RuntimeState head;

    ret->kind = kind;
    ret->state = state;
    ret->n = 0;
    ret->directory = (Cursor){};
    cursor_read(&state, &head, sizeof head);
    ret->is_cut = head.is_cut;

    while (!state.failed && state.left >= sizeof(ScriptText) && ret->directory.left == 0) {
        ScriptText text;
        ScriptFrame frame;

        memcpy(&text, state.at, sizeof text);
        if (text.type == SCRIPT_FRAME) {
            cursor_read(&state, &frame, sizeof frame);
            if (has_name(&frame) && ret->n < SCRIPT_FRAMES_MAX)
                ret->frames[ret->n++] =
                    (PlacedFrame){ frame, .loop = n_loops, .stack_address = loop.stack_address };
        } else if (text.type == SCRIPT_LOOP) {
            cursor_read(&state, &loop, sizeof loop);
            n_loops++;
        } else if (text.type == SCRIPT_DIRECTORY) {
            ret->directory = state;
        } else {
            cursor_take(&state, sizeof text + round_up(text.size, WORD_BYTES));
        }
    }
    count_from_leaf(ret, n_loops);
}

bool frame_is_interpreter_loop(const UserFrame *frame, const MappedFile *interpreter)
{
    uint64_t address;

    if (frame->file != interpreter ||
        !binary_address_of(interpreter->binary, frame->offset, &address))
        return false;

    const Runtime *runtime = interpreter->runtime;
    return address - runtime->code.start < runtime->code.size ||
           address - runtime->cold_code.start < runtime->cold_code.size;
}

/* Returns the index of the frame that holds a stack ADDRESS, from FIRST on. */
static uint32_t find_holder(const UserStack *native, uint32_t first, uint64_t address)
{
    for (uint32_t i = first; i + 1 < native->n; i++)
        if (address < native->frames[i + 1].sp)
            return i;
    return (uint32_t)native->n;
}

/* An interpreter that does not give a stack address has its loops matched with the native calls by
 * their order. The innermost call may be about to begin its frame, or have ended it. So they are
 * counted from the outside, where both stacks reach that. */
void script_stack_place(ScriptStack *script, const UserStack *native, const MappedFile *interpreter)
{
    uint32_t calls[LIMIT_FRAMES], n_calls = 0, host = 0;

    for (uint32_t i = 0; i < native->n; i++)
        if (frame_is_interpreter_loop(&native->frames[i], interpreter))
            calls[n_calls++] = i;

    int64_t n_loops = script->n > 0 ? script->frames[script->n - 1].loop + 1 : 0;
    int64_t shift = native->complete && !script->is_cut ? n_calls - n_loops : 0;
    bool has_stack_pointers = native->n > 0 && native->frames[0].sp != 0;

    for (PlacedFrame *placed = script->frames; placed < script->frames + script->n; placed++) {
        int64_t index = MAX(placed->loop + shift, 0);

        if (placed->stack_address && has_stack_pointers)
            host = find_holder(native, host, placed->stack_address);
        else if (index < n_calls)
            host = MAX(host, calls[index]);
        else if (!native->complete)
            host = (uint32_t)native->n;
        placed->host = host;
    }
}

static bool is_ascii(const uint8_t *bytes, size_t size)
{
    uint8_t bits = 0;

    for (size_t i = 0; i < size; i++)
        bits |= bytes[i];
    return bits < 0x80;
}

static void append_code_point(Buffer *out, uint32_t point)
{
    uint8_t bytes[UTF8_BYTES_MAX] = { (uint8_t)point };
    int n = point - ESCAPED_BYTES_START < 0x80 ? 1 : u8_uctomb(bytes, point, sizeof bytes);

    if (n < 0)
        n = u8_uctomb(bytes, REPLACEMENT_CHARACTER, sizeof bytes);
    buffer_append(out, bytes, (size_t)n);
}

static void append_text(const ScriptStack *script, uint16_t index, Buffer *out)
{
    Cursor item = cursor_at(script->state, (uint64_t)index * WORD_BYTES);
    ScriptText text;

    cursor_read(&item, &text, sizeof text);
    const uint8_t *bytes = cursor_take(&item, text.size);
    if (index == SCRIPT_NO_TEXT || item.failed || text.width > sizeof(uint32_t))
        return;

    if (text.width == 0 || (text.width == 1 && is_ascii(bytes, text.size))) {
        buffer_append(out, bytes, text.size);
        return;
    }
    for (size_t offset = 0; offset + text.width <= text.size; offset += text.width) {
        uint32_t point = 0;

        memcpy(&point, bytes + offset, text.width);
        append_code_point(out, point);
    }
}

char *script_frame_name(const ScriptStack *script, const ScriptFrame *frame)
{
    Buffer name = {};

    if (frame->body != SCRIPT_FUNCTION)
        return must_strdup(body_names[frame->body]);

    append_text(script, frame->package, &name);
    if (name.n > 0)
        buffer_append(&name, "::", strlen("::"));
    append_text(script, frame->name, &name);
    VECTOR_PUSH(&name, '\0');
    return (char *)name.items;
}

char *script_frame_file(const ScriptStack *script, const ScriptFrame *frame, const char *directory)
{
    _cleanup_vector_ Buffer file = {};

    append_text(script, frame->file, &file);
    VECTOR_PUSH(&file, '\0');

    const char *text = (const char *)file.items;
    if (!*text)
        return must_strdup("?");

    /* Perl numbers its evaluated strings as they come, which would give each a file of its own. */
    if (script->kind == RUNTIME_PERL && startswith(text, "(eval "))
        return must_strdup("(eval)");
    if (!directory || *text == '/' || streq(text, "-e") || streq(text, "-"))
        return (char *)TAKE_PTR(file.items);
    return must_asprintf("%s%s", directory, startswith(text, "./") ?: text);
}

char *script_stack_directory(const ScriptStack *script)
{
    _cleanup_free_ char *path = must_strdup("");
    Cursor names = script->directory;

    while (names.left > 0 && strlen(path) < PATH_MAX) {
        ScriptText text;

        cursor_read(&names, &text, sizeof text);
        const char *name = cursor_take(&names, round_up(text.size, WORD_BYTES));
        if (names.failed)
            break;

        char *longer = must_asprintf("%.*s/%s", (int)text.size, name, path);
        free(path);
        path = longer;
        if (text.size == 0)
            return TAKE_PTR(path);
    }
    return NULL;
}
