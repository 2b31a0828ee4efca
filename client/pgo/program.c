/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"

static int explain_failure(const char *path, int code, Error *error)
{
    _cleanup_close_ int fd = open_regular_file(path);
    char start[2] = "";
    struct stat status;

    if (code != -EBADF && code != -ENOEXEC)
        return error_set(error, code, "cannot open %s: %m", path);
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(error, -ENOEXEC, "%s is not an ELF file, nor a file at all", path);
    if (fd >= 0 && read(fd, start, sizeof start) > 0 && memcmp(start, "#!", 2) == 0)
        return error_set(error, -ENOEXEC,
                         "%s is a script, not an ELF file; if libtool made it, the program is in "
                         "the .libs directory beside it",
                         path);
    return error_set(error, -ENOEXEC, "%s is not an ELF file", path);
}

int program_open(DebugSearch *search, const char *path, DebugFiles **ret, Error *error)
{
    _cleanup_(binary_freep) Binary *binary = NULL;

    search->downloader.is_off = true;

    int r = binary_open(path, &binary);
    if (r < 0)
        return explain_failure(path, r, error);
    if (binary->header.e_type == ET_REL)
        return error_set(error, -ENOEXEC, "%s is an object file; name the linked program", path);
    if (!*binary_identity(binary))
        return error_set(error, -EIO, "cannot read %s", path);

    *ret = debug_search_add(search, TAKE_PTR(binary));
    return 0;
}
