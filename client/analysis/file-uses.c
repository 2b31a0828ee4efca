/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/file-uses.h"

#include "client/analysis/command-line.h"
#include "common/base/alloc.h"
#include "common/base/intern.h"

void file_uses_find(const Recording *recording, const uint32_t *number_of_row,
                    FileUseVisitor *visit, void *userdata)
{
    /* The base names rule most words out, without the work of making a path of each. */
    _cleanup_(interner_free) Interner paths = {}, base_names = {};
    _cleanup_(map_free) Map writers = {}; /* by the id of a path */

    for (size_t id = 1; id <= recording->processes.n; id++) {
        const ProcessRow *process = &recording->processes.items[id - 1];

        ARGUMENTS_FOREACH(word, process) {
            if (*word == '-' || !interner_find(&base_names, 0, basename(word)))
                continue;

            _cleanup_free_ char *path = command_line_path(process, word);
            uint32_t known = interner_find(&paths, 0, path);
            if (known)
                visit(number_of_row[id], (uint32_t)map_get(&writers, known), userdata);
        }

        _cleanup_free_ char *output = command_line_output(process);
        if (!output)
            continue;

        map_put(&writers, intern(&paths, 0, output), number_of_row[id]);
        intern(&base_names, 0, basename(output));
    }
}
