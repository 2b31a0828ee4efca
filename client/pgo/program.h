/* An executable or shared library that a compiler's profile is wanted for. */
#pragma once

#include <elfutils/libdwfl.h>

#include "common/base/error.h"
#include "common/elf/binary.h"

typedef struct Program {
    const char *path;
    Binary *binary;
    Dwarf *dwarf; /* its own, or that of its separate debug file; NULL if there is neither */
    SymbolTable *symbols; /* the fullest that was found */

    /* Private. */
    Dwfl *session;
    SymbolTable debug_symbols;
} Program;

/* PATH must outlive the program. */
int program_open(const char *path, Program **ret, Error *error);
void program_free(Program *program);
DEFINE_CLEANUP(Program *, program_free)
