/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/views/hints.h"

#define NODE_COMMAND "node --perf-basic-prof --interpreted-frames-native-stack"

/* The flags with which a runtime names its JIT code, by the start of its file's name. */
static const struct {
    const char *file, *command;
} jit_runtimes[] = {
    { "libjvm.so",
      "java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
    { "libnode.so", NODE_COMMAND },
    { "node", NODE_COMMAND },
};

static void explain_anonymous_code(const Profile *profile)
{
    ARRAY_FOREACH(runtime, jit_runtimes)
        VECTOR_FOREACH(object, &profile->names.objects)
            if (object->kind == FRAME_NATIVE && startswith(basename(object->path), runtime->file)) {
                diagnose_info(profile->diagnostics,
                              "[anonymous] is JIT code; to name it, record '%s ...'",
                              runtime->command);
                return;
            }
    diagnose_info(profile->diagnostics,
                  "[anonymous] is code in no file; a JIT compiler can name it "
                  "in a perf map or a jitdump");
}

void hints_explain_names(const Profile *profile, const Histogram *histogram)
{
    const Names *names = &profile->names;
    _cleanup_free_ uint64_t *nameless = must_calloc(names->objects.n + 1, sizeof *nameless);
    uint64_t all = histogram->all[0].weight, in_one_script = 0;

    VECTOR_FOREACH(row, &histogram->rows) {
        if (!row->function || !row->object)
            continue;
        if (frame_traits(names_function(names, row->function)->kind)->is_script)
            in_one_script = MAX(in_one_script, row->by_event->total.weight);
        else if (*row->name == '[')
            nameless[row->object] += row->by_event->self.weight;
    }

    for (uint32_t id = 1; id <= names->objects.n; id++) {
        const char *path = names_object(names, id)->path;

        if (*path == '/' && nameless[id] > all / 2 && in_one_script <= all / 4)
            diagnose_info(profile->diagnostics,
                          "%s has no symbols for its busiest code; --debug-dir or $DEBUGINFOD_URLS "
                          "can supply them",
                          path);
        else if (streq(path, "[anonymous]") && nameless[id] > all / 10)
            explain_anonymous_code(profile);
    }
}
