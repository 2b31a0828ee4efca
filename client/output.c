#include "client/output.h"

#include <elf.h>
#include <libgen.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/io.h"

/* A name such as /dev/stdout leads to a file that someone has open, which a rename would miss. */
bool output_is_written_in_place(const char *path)
{
    struct stat status;

    return (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) || startswith(path, "/dev/std") ||
           startswith(path, "/dev/fd/") || startswith(path, "/proc/self/fd/");
}

static FILE *open_temporary(Output *output)
{
    _cleanup_free_ char *copy = must_strdup(output->path);
    _cleanup_free_ char *name = must_asprintf("%s/.profctl-XXXXXX", dirname(copy));
    struct stat old;

    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        return NULL;

    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, stat(output->path, &old) == 0 ? old.st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
    output->temporary = TAKE_PTR(name);
    return MUST(fdopen(fd, "w"));
}

int output_open(Output *output, const char *path, Error *error)
{
    if (!path || streq(path, "-")) {
        *output = (Output){ .stream = stdout, .path = must_strdup("standard output") };
        return 0;
    }

    bool in_place = output_is_written_in_place(path);
    *output = (Output){ .path = (in_place ? NULL : realpath(path, NULL)) ?: must_strdup(path) };
    output->stream = in_place ? fopen(path, "ae") : open_temporary(output);
    return output->stream ? 0 : error_set_errno(error, "cannot write %s: %m", path);
}

int output_commit(Output *output, Error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->temporary && rename(output->temporary, output->path) < 0))
        return error_set_errno(error, "cannot write %s: %m", output->path);

    free(TAKE_PTR(output->temporary));
    return 0;
}

void output_close(Output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (Output){};
}

void output_remove(const char *path)
{
    _cleanup_free_ char *target = path && !streq(path, "-") && !output_is_written_in_place(path)
                                      ? realpath(path, NULL)
                                      : NULL;

    if (target)
        unlink(target);
}

bool output_is_pipe(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

int output_protect_elf(const char *path, Error *error)
{
    _cleanup_close_ int fd =
        !path || output_is_written_in_place(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    char magic[SELFMAG];

    if (fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        return error_set(error, -EINVAL, "the output would replace the ELF file %s", path);
    return 0;
}
