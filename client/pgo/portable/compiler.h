/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks a C or C++ compiler what it is. */
#pragma once

#include "common/base/error.h"

#define CLANG_OLDEST 14

/* One of the two major versions is zero. */
typedef struct Compiler {
    uint32_t gcc, clang;

    /* Private. */
    char *macros;
} Compiler;

/* COMMAND is a program, or several words such as "ccache gcc". NULL stands for $CC, or else cc.
 * Fails unless that is a GCC or a clang that can read our profiles. */
int compiler_identify(Compiler *compiler, const char *command, Error *error);
void compiler_done(Compiler *compiler);

/* MACHINE is as in a portable profile. */
bool compiler_targets(const Compiler *compiler, const char *machine);
