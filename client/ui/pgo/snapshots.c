/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/snapshots.h"

#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/io.h"

int copy_file(const char *from, const char *to, Error *error)
{
    _cleanup_close_ int source = open(from, O_RDONLY | O_CLOEXEC), target = -1;
    struct stat status;
    ssize_t n = -1;

    if (source < 0 || fstat(source, &status) < 0)
        return error_set_errno(error, "cannot open %s: %m", from);

    unlink(to);
    target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0777);
    while (target >= 0 && (n = sendfile(target, source, NULL, GIB)) > 0)
        continue;
    return n < 0 ? error_set_errno(error, "cannot write %s: %m", to) : 0;
}

char *snapshots_path(const Snapshots *snapshots, size_t set, size_t index)
{
    return must_asprintf("%s/binary-%zu-%zu", snapshots->directory, set, index);
}

int snapshots_take(Snapshots *snapshots, Error *error)
{
    size_t set = snapshots->n_sets++;

    for (size_t i = 0; i < snapshots->paths->n; i++) {
        _cleanup_free_ char *copy = snapshots_path(snapshots, set, i);

        int r = copy_file(snapshots->paths->items[i], copy, error);
        if (r < 0)
            return r;
    }
    return (int)set;
}

static bool can_link(const char *from, const char *to)
{
    unlink(to);
    return link(from, to) == 0 && unlink(to) == 0;
}

/* All copies get the same time, so that make and libtool's wrappers relink none of them. */
int snapshots_stage(Snapshots *snapshots, Error *error)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    for (size_t set = 0; set < snapshots->n_sets; set++)
        for (size_t i = 0; i < snapshots->paths->n; i++) {
            _cleanup_free_ char *copy = snapshots_path(snapshots, set, i);
            _cleanup_free_ char *beside =
                must_asprintf("%s.profctl-%zu", snapshots->paths->items[i], set);
            bool is_near = can_link(copy, beside);
            char *staged = is_near ? must_asprintf("%s.staged", copy) : TAKE_PTR(beside);

            VECTOR_PUSH(&snapshots->staged, staged);
            int r = copy_file(copy, staged, error);
            if (r < 0)
                return r;
            utimensat(AT_FDCWD, staged, (struct timespec[]){ now, now }, 0);
        }
    return 0;
}

int snapshots_install(Snapshots *snapshots, size_t set, Error *error)
{
    size_t n = snapshots->paths->n, before = snapshots->installed;

    for (size_t i = 0; i < n; i++) {
        const char *path = snapshots->paths->items[i];

        if (before && !is_same_file(path, snapshots->staged.items[(before - 1) * n + i]))
            return error_set(error, -ESTALE,
                             "the timed command replaces %s; give --bench one that builds nothing",
                             path);
        if ((unlink(path) < 0 && errno != ENOENT) ||
            link(snapshots->staged.items[set * n + i], path) < 0)
            return error_set_errno(error, "cannot replace %s: %m", path);
    }
    snapshots->installed = set + 1;
    return 0;
}

void snapshots_unstage(Snapshots *snapshots)
{
    VECTOR_FOREACH(path, &snapshots->staged)
        unlink(*path);
    texts_free(&snapshots->staged);
    snapshots->installed = 0;
}

void snapshots_done(Snapshots *snapshots)
{
    snapshots_unstage(snapshots);
    for (size_t set = 0; set < snapshots->n_sets; set++)
        for (size_t i = 0; i < snapshots->paths->n; i++) {
            _cleanup_free_ char *copy = snapshots_path(snapshots, set, i);

            unlink(copy);
        }
    snapshots->n_sets = 0;
}
