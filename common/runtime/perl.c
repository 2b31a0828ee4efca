/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Perl. Its structures depend on how it was configured, so a build counts as known only if its
 * interpreter has the size that the table gives. */
#include "common/runtime/runtime.h"
#include "common/runtime/variables.h"

typedef struct PerlVersion {
    uint16_t machine; /* zero for any */
    uint8_t minor;
    PerlOffsets offsets;
} PerlVersion;

static const PerlVersion versions[] = {
#include "common/runtime/perl-offsets.def"
};

static bool make_layout(const Binary *binary, RuntimeLayout *layout)
{
    GElf_Sym first_interpreter, thread_interpreter;
    const PerlVersion *known = NULL;
    uint16_t interpreter_bytes;
    uint8_t minor;

    if (!variable_read(binary, "PL_version", &minor, sizeof minor) ||
        !variable_read(binary, "PL_interp_size", &interpreter_bytes, sizeof interpreter_bytes) ||
        !symbol_table_find_name(&binary->symbols, "PL_curinterp", &first_interpreter) ||
        !symbol_table_find_name(&binary->symbols, "PL_current_context", &thread_interpreter))
        return false;

    ARRAY_FOREACH(version, versions)
        if (version->minor == minor && version->offsets.interpreter_bytes == interpreter_bytes &&
            (!version->machine || version->machine == binary->header.e_machine))
            known = version;
    if (!known)
        return false;

    layout->anchor = first_interpreter.st_value;
    layout->perl.thread_slot = variable_thread_slot(binary, thread_interpreter.st_value);
    layout->perl.offsets = known->offsets;
    return true;
}

bool perl_detect(const Binary *binary, Runtime *ret)
{
    GElf_Sym loop;

    if (!symbol_table_find_name(&binary->symbols, "Perl_runops_standard", &loop))
        return false;

    ret->kind = RUNTIME_PERL;
    ret->code = (AddressRange){ loop.st_value, loop.st_size };
    ret->layout.kind = make_layout(binary, &ret->layout) ? RUNTIME_PERL : RUNTIME_NONE;
    return true;
}
