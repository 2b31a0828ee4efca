/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A runtime's layout, a thread, and then its memory: what the BPF program walks, and what the
 * recorder makes of the result. The whole input is also taken for such a result. */
#include "common/base/io.h"
#include "common/ingest/script-stack.h"
#include "daemon/shared/runtime/reader.h"
#include "tests/fuzz/fuzz.h"

static void parse_state(RuntimeKind kind, const void *state, size_t size)
{
    static ScriptStack script;
    static const UserStack native = { .frames = { { .sp = 16 }, { .sp = 512 }, { .sp = 4096 } },
                                      3 };
    static MappedFile interpreter;

    script_stack_parse(kind, cursor_make(state, size), &script);
    script_stack_place(&script, &native, &interpreter);
    _cleanup_free_ char *directory = script_stack_directory(&script);
    for (size_t i = 0; i < script.n; i++) {
        free(script_frame_name(&script, &script.frames[i].frame));
        free(script_frame_file(&script, &script.frames[i].frame, directory));
        if (script.frames[i].host > native.n ||
            (i > 0 && script.frames[i].host < script.frames[i - 1].host))
            abort();
    }
}

/* This is not inlined, so that coverage shows whether a seed's walk finds anything. */
static __attribute__((noinline)) void parse_output(const RuntimeWalk *walk, size_t size)
{
    parse_state(walk->layout.kind, walk->output.words, size);
}

/* FILLER stands for what another user's process has left in the walk. */
static size_t run_walk(RuntimeWalk *walk, Cursor input, int memory_fd, int filler)
{
    size_t lasting = offsetof(RuntimeWalk, n_known_steps);

    memset(walk, filler, lasting);
    memset((char *)walk + lasting, 0, sizeof *walk - lasting);
    cursor_read(&input, &walk->layout, sizeof walk->layout);
    cursor_read(&input, &walk->thread, sizeof walk->thread);
    walk->memory_fd = memory_fd;
    return runtime_read(walk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static RuntimeWalk walk, other;
    _cleanup_close_ int fd = sealed_file_create("memory", data, size);

    size_t n = run_walk(&walk, cursor_make(data, size), fd, 0);
    if (n > RUNTIME_STATE_BYTES_MAX || run_walk(&other, cursor_make(data, size), fd, 0xa5) != n ||
        memcmp(walk.output.words, other.output.words, n) != 0)
        abort();

    /* A second walk keeps what the first has output. */
    if (!other.output.head.is_cut &&
        (runtime_read(&other) != n || memcmp(walk.output.words, other.output.words, n) != 0))
        abort();

    if (n > sizeof(RuntimeState))
        parse_output(&walk, n);
    parse_state(RUNTIME_PERL, data, size);
    return 0;
}
