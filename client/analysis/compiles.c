/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/compiles.h"

#include <fnmatch.h>

#include "client/analysis/command-line.h"
#include "common/base/alloc.h"

/* Compilers, their drivers, and the programs that wrap those. */
static const char *const compilers[] = {
    "cc",          "c++",    "*-cc",    "*-c++",  "c[189]9", "cc1*",         "*gcc",
    "*gcc-[0-9]*", "*g++",   "*g++-*",  "clang",  "*-clang", "clang-[0-9]*", "*gfortran*",
    "f951",        "flang*", "gnat1",   "d21",    "*gdc*",   "ldc2",         "rustc",
    "compile",     "go1",    "javac",   "ghc*",   "nvcc",    "icx",          "icpx",
    "tcc",         "ccache", "sccache", "distcc", "libtool",
};

static const char *const probes[] = {
    "conftest*",         "*/CMakeFiles/CMakeTmp/*", "*/CMakeFiles/CMakeScratch/*",
    "*/meson-private/*", "*CMakeC*CompilerABI.*",   "*/share/cmake*/Modules/*",
};

bool source_is_a_probe(const char *path)
{
    _cleanup_free_ char *rooted = must_asprintf("/%s", path);

    ARRAY_FOREACH(pattern, probes)
        if (fnmatch(*pattern, rooted, 0) == 0 || fnmatch(*pattern, basename(path), 0) == 0)
            return true;
    return false;
}

static bool is_compiler_name(const char *name)
{
    ARRAY_FOREACH(pattern, compilers)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

/* A script such as libtool runs under its interpreter's name, and is the first argument. */
static bool is_compiler(const ProcessRow *process)
{
    const char *first = command_line_argument(process, 1);

    return is_compiler_name(process->name) || (first && streq(basename(first), "libtool"));
}

/* The run only preprocesses, or lists dependencies. */
static bool makes_no_code(const ProcessRow *process)
{
    ARGUMENTS_FOREACH(word, process)
        if (streq(word, "-E") || streq(word, "-M") || streq(word, "-MM"))
            return true;
    return false;
}

/* Returns the id of the process's one source file, or zero. TOP is the first process's directory.
 */
static uint32_t find_source(Compiles *compiles, const ProcessRow *process, const char *top)
{
    size_t n;
    const char *word = command_line_source(process, &n);

    if (n != 1 || !is_compiler(process))
        return 0;

    _cleanup_free_ char *path = command_line_path(process, word);
    const char *below = top ? startswith(path, top) : NULL;
    return intern(&compiles->sources, 0, below && *below == '/' ? below + 1 : path);
}

void compiles_find(const Recording *recording, Compiles *ret)
{
    size_t n = recording->processes.n;
    _cleanup_free_ uint32_t *named_by = must_calloc(n + 1, sizeof *named_by);
    const char *top = NULL;

    *ret = (Compiles){ .of_process = must_calloc(n + 1, sizeof *ret->of_process) };
    for (uint32_t id = 1; id <= n; id++) {
        const ProcessRow *process = &recording->processes.items[id - 1];
        uint32_t inherited = ret->of_process[process->parent].source;

        top = top ?: process->directory;
        uint32_t own = find_source(ret, process, top);

        ret->of_process[id] = (Compile){ own ?: inherited, own && !makes_no_code(process) };
        named_by[id] = own ? id : named_by[process->parent];
        if (ret->of_process[id].is_compiler_proper)
            for (uint32_t up = named_by[process->parent];
                 up && ret->of_process[up].is_compiler_proper;
                 up = named_by[recording->processes.items[up - 1].parent])
                ret->of_process[up].is_compiler_proper = false;
    }
}

void compiles_done(Compiles *compiles)
{
    free(compiles->of_process);
    interner_free(&compiles->sources);
}
