/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/bolt.h"

#include "client/formats/export.h"
#include "client/util/subprocess.h"
#include "common/base/io.h"

#define BOLT_VERSION_NEWEST 30
#define BOLT_VERSION_OLDEST 18

/* Debian has only names with a version. */
char *bolt_find(void)
{
    if (subprocess_run(WORDS_OF("llvm-bolt", "--version"), -1) == 0)
        return must_strdup("llvm-bolt");

    for (int version = BOLT_VERSION_NEWEST; version >= BOLT_VERSION_OLDEST; version--) {
        _cleanup_free_ char *name = must_asprintf("llvm-bolt-%d", version);

        if (subprocess_run(WORDS_OF(name, "--version"), -1) == 0)
            return TAKE_PTR(name);
    }
    return NULL;
}

/* BOLT cannot rewrite a function with computed gotos, and its strict mode skips none. */
static char *choose_functions(const Portable *profile)
{
    _cleanup_free_ char *skipped = NULL;

    VECTOR_FOREACH(function, &profile->functions)
        if (function->has_computed_gotos) {
            _cleanup_free_ char *before = skipped;

            skipped = must_asprintf("%s%s%s.*", before ?: "-skip-funcs=", before ? "," : "",
                                    function->name);
        }
    return skipped ? TAKE_PTR(skipped) : must_strdup("-strict");
}

static int export_data(const Trainer *trainer, const char *path, const char *data_path,
                       Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    ExportSpec spec = { data_path, .binaries = { &path, 1, 1 } };

    return trainer_select(trainer, &selection, error)
               ?: export_run(export_format_find("bolt"), &spec, &selection, NULL, error);
}

int bolt_rewrite(const char *bolt, const Trainer *trainer, const char *path, const char *data_path,
                 int log_fd, Error *error)
{
    _cleanup_free_ char *functions = choose_functions(&trainer->result);
    _cleanup_free_ char *output = must_asprintf("%s.profctl-bolt", path);
    const Words *command =
        WORDS_OF(bolt, path, "-o", output, "-data", data_path, "--pa", functions,
                 "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
                 "-split-all-cold", "-inline-small-functions");

    int r = export_data(trainer, path, data_path, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(word, command)
        dprintf(log_fd, "%s ", *word);
    dprintf(log_fd, "\n");

    int status = subprocess_run(command, log_fd);
    if (status < 0)
        return error_set(error, status, "cannot run %s: %m", bolt);
    if (status > 0) {
        _cleanup_free_ char *last = read_last_line(log_fd);

        unlink(output);
        return error_set(error, -ECANCELED, "%s %s: %s", bolt, format_wait_status(status).text,
                         last);
    }
    return rename(output, path) < 0 ? error_set_errno(error, "cannot replace %s: %m", path) : 0;
}
