/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/compiler.h"

#include <unistd.h>

#include "client/pgo/producer.h"
#include "client/util/subprocess.h"
#include "common/base/parse.h"

void compiler_done(Compiler *compiler)
{
    free(compiler->macros);
}

/* Returns zero if the macro is not defined. */
static uint32_t macro_value(const Compiler *compiler, const char *name)
{
    _cleanup_free_ char *definition = must_asprintf("#define __%s__ ", name);
    const char *found = strstr(compiler->macros, definition);

    return found ? (uint32_t)strtoul(found + strlen(definition), NULL, 10) : 0;
}

bool compiler_targets(const Compiler *compiler, const char *machine)
{
    return macro_value(compiler, machine) > 0;
}

static int read_macros(Compiler *compiler, const char *command, Error *error)
{
    _cleanup_free_ char *copy = must_strdup(command);
    _cleanup_vector_ Words words = {};
    const Words *query = WORDS_OF("-E", "-dM", "-x", "c", "/dev/null");
    bool is_one_path = strchr(command, '/') && access(command, X_OK) == 0;

    for (char *rest = copy, *word; (word = strsep(&rest, is_one_path ? "" : " \t\r\n"));)
        if (*word)
            VECTOR_PUSH(&words, word);
    VECTOR_APPEND(&words, query);

    int status = subprocess_capture(&words, &compiler->macros);
    if (status < 0)
        return error_set(error, status, "cannot run the compiler %s: %m", command);
    if (status > 0)
        return error_set(error, -ENOEXEC, "the compiler %s %s%s%.*s", command,
                         format_wait_status(status).text, *compiler->macros ? ": " : "",
                         (int)strcspn(compiler->macros, "\n"), compiler->macros);
    return 0;
}

int compiler_identify(Compiler *compiler, const char *command, Error *error)
{
    command = command ?: getenv("CC");
    if (!command || !*skip_spaces(command))
        command = "cc";

    int r = read_macros(compiler, command, error);
    if (r < 0)
        return r;

    compiler->clang = macro_value(compiler, "clang_major");
    compiler->gcc = compiler->clang ? 0 : macro_value(compiler, "GNUC");
    if (compiler->gcc >= GCC_OLDEST || compiler->clang >= CLANG_OLDEST)
        return 0;
    if (!compiler->gcc && !compiler->clang)
        return error_set(error, -EOPNOTSUPP, "the compiler %s is neither GCC nor clang", command);
    return error_set(error, -EOPNOTSUPP,
                     "the compiler %s is %s %u, and a profile needs GCC %d or clang %d", command,
                     compiler->gcc ? "GCC" : "clang", compiler->gcc ?: compiler->clang, GCC_OLDEST,
                     CLANG_OLDEST);
}
