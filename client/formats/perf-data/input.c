/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/input.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/io.h"

/* A pipe's contents may not fit in memory. */
static int spool(FILE **input, Error *error)
{
    _cleanup_(fclosep) FILE *copy = tmpfile();
    char block[BUFSIZ];

    for (size_t n; copy && !ferror(copy) && (n = fread(block, 1, sizeof block, *input)) > 0;)
        fwrite(block, 1, n, copy);
    if (!copy || fflush(copy) != 0 || ferror(copy) || ferror(*input))
        return error_set_errno(error, "cannot copy it to a temporary file: %m");

    fclose(*input);
    *input = TAKE_PTR(copy);
    return 0;
}

static struct timespec find_birth(int fd)
{
    struct statx status;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 || !(status.stx_mask & STATX_BTIME))
        return (struct timespec){};
    return (struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec };
}

int perf_input_open(PerfInput *ret, const char *path, Error *error)
{
    _cleanup_(fclosep) FILE *input = streq(path, "-") ? stdin : fopen(path, "re");
    struct stat status;

    if (!input || fstat(fileno(input), &status) < 0)
        return error_set_errno(error, "%m");
    if (S_ISDIR(status.st_mode))
        return error_set(
            error, -EISDIR,
            "it is a directory; if 'perf record --threads' or '--kcore' wrote it, make "
            "one file of it with 'perf inject -i DIRECTORY -o FILE'");
    if (S_ISCHR(status.st_mode))
        return error_set(error, -EMEDIUMTYPE, "it is a terminal or another device");

    int r = S_ISREG(status.st_mode) ? 0 : spool(&input, error);
    if (r < 0)
        return r;

    size_t size = fstat(fileno(input), &status) < 0 ? 0 : (size_t)status.st_size;
    void *data = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(input), 0) : NULL;
    if (data == MAP_FAILED)
        return error_set_errno(error, "%m");

    *ret = (PerfInput){ data, size, status.st_mtim, find_birth(fileno(input)) };
    return 0;
}

void perf_input_done(PerfInput *input)
{
    if (input->data)
        munmap((void *)input->data, input->size);
}
