/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/frame-kind.h"

static const FrameTraits kinds[] = {
    [FRAME_NATIVE] = { "function", "", .has_linker_names = true, .has_debug_files = true },
    [FRAME_KERNEL] = { "kernel", "_[k]", .has_linker_names = true },
    [FRAME_JIT] = { "function", .folded_suffix = "" },
    [FRAME_PYTHON] = { "script", "_[py]", .is_script = true, .has_file_in_name = true },
    [FRAME_PERL] = { "script", "_[pl]", .is_script = true },
    [FRAME_LABEL] = { "label", .folded_suffix = "" },
    [FRAME_PROCESS] = { "process", .folded_suffix = "" },
    [FRAME_MARK] = { "mark", .folded_suffix = "" },
};

const FrameTraits *frame_traits(FrameKind kind)
{
    return &kinds[kind];
}

FrameKind frame_kind_of(const BinaryRow *binary)
{
    if (streq(binary->kind, BINARY_KIND_KERNEL))
        return FRAME_KERNEL;
    if (streq(binary->kind, BINARY_KIND_LABEL))
        return FRAME_LABEL;
    if (streq(binary->kind, BINARY_KIND_PYTHON))
        return FRAME_PYTHON;
    if (streq(binary->kind, BINARY_KIND_PERL))
        return FRAME_PERL;
    return streq(binary->path, BINARY_PATH_JIT) ? FRAME_JIT : FRAME_NATIVE;
}
