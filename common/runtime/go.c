/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Go. Its frames are native ones, but a thread's can be on two stacks. */
#include "common/runtime/runtime.h"
#include "common/runtime/variables.h"

/* Without a C library, the runtime on x86-64 makes room for its one thread-local variable here. */
#define OWN_THREAD_SLOT (-8)

/* The runtime's variable is the first that has no initial value, as Go's object is linked first. */
static int64_t find_thread_slot(const Binary *binary)
{
    const GElf_Phdr *block = binary_find_program_header(binary, PT_TLS);

    if (block)
        return variable_thread_slot(binary, round_up(block->p_filesz, sizeof(uint64_t)));
    return binary->header.e_machine == EM_X86_64 ? OWN_THREAD_SLOT : 0;
}

bool go_detect(const Binary *binary, Runtime *ret)
{
    if (binary->go.text.size == 0 || !binary_is_program(binary))
        return false;

    ret->kind = ret->layout.kind = RUNTIME_GO;
    ret->code = binary->go.text;
    ret->layout.anchor = binary->go.text.start;
    ret->layout.go.thread_slot = find_thread_slot(binary);
    ret->layout.go.has_cgo = go_table_has_name(&binary->go, "crosscall2");
    return true;
}
