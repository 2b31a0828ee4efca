#include "client/pgo/program.h"

#include <sys/stat.h>

#include "common/base/io.h"

static int read_binary(Program *program, int fd, Error *error)
{
    char start[2] = "";
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(error, -ENOEXEC, "%s is not an ELF file, nor a file at all",
                         program->path);

    int r = binary_read(fd, &program->binary);
    if (r == -ENOEXEC && pread(fd, start, sizeof start, 0) > 0 && memcmp(start, "#!", 2) == 0)
        return error_set(error, r,
                         "%s is a script, not an ELF file; if libtool made it, the program is in "
                         "the .libs directory beside it",
                         program->path);
    if (r == -ENOEXEC)
        return error_set(error, r, "%s is not an ELF file", program->path);
    if (r == -ESTALE)
        return error_set(error, -EIO, "%s changed while it was being read", program->path);
    if (r < 0)
        return error_set(error, -EIO, "cannot read %s: %s", program->path, strerror(-r));
    if (program->binary->header.e_type == ET_REL)
        return error_set(error, -ENOEXEC, "%s is an object file; name the linked program",
                         program->path);
    return 0;
}

/* libdwfl follows build-ids, debug links and dwz files. */
static void find_debug_info(Program *program)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
    _cleanup_free_ char *path = realpath(program->path, NULL);
    Dwarf_Addr bias;

    /* No server has the debug info of a program that is being built, and a dead one would stall. */
    unsetenv("DEBUGINFOD_URLS");

    program->session = MUST(dwfl_begin(&callbacks));
    Dwfl_Module *module = dwfl_report_elf(program->session, "", path ?: program->path, -1, 0, true);
    dwfl_report_end(program->session, NULL, NULL);
    program->dwarf = dwfl_module_getdwarf(module, &bias);

    program->symbols = &program->binary->symbols;
    if (program->dwarf && !program->symbols->complete &&
        symbol_table_load(&program->debug_symbols, dwarf_getelf(program->dwarf)) > 0)
        program->symbols = &program->debug_symbols;
}

int program_open(const char *path, Program **ret, Error *error)
{
    _cleanup_(program_freep) Program *program = NEW(Program);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    program->path = path;
    int r = fd < 0 ? error_set_errno(error, "cannot open %s: %m", path)
                   : read_binary(program, fd, error);
    if (r < 0)
        return r;

    find_debug_info(program);
    *ret = TAKE_PTR(program);
    return 0;
}

void program_free(Program *program)
{
    symbol_table_done(&program->debug_symbols);
    dwfl_end(program->session);
    binary_freep(&program->binary);
    free(program);
}
