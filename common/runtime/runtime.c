/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/runtime/runtime.h"

Runtime *runtime_detect(const Binary *binary)
{
    static bool (*const detectors[])(const Binary *, Runtime *) = { python_detect, perl_detect,
                                                                    go_detect };

    ARRAY_FOREACH(detect, detectors) {
        _cleanup_free_ Runtime *runtime = NEW(Runtime);
        RuntimeLayout *layout = &runtime->layout;

        if (!(*detect)(binary, runtime))
            continue;
        if (binary->header.e_ident[EI_CLASS] != ELFCLASS64)
            layout->kind = RUNTIME_NONE;
        return TAKE_PTR(runtime);
    }
    return NULL;
}

bool runtime_place(const Runtime *runtime, const Binary *binary, uint64_t start, uint64_t length,
                   uint64_t offset, RuntimeLayout *ret)
{
    VECTOR_FOREACH(header, &binary->program_headers) {
        uint64_t distance = runtime->code.start - header->p_vaddr;
        uint64_t in_mapping = header->p_offset + distance - offset;

        if (header->p_type == PT_LOAD && distance < header->p_filesz && in_mapping < length) {
            *ret = runtime->layout;
            ret->anchor += start + in_mapping - runtime->code.start;
            return true;
        }
    }
    return false;
}
