/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/formats/export.h"
#include "client/util/subprocess.h"
#include "common/base/parse.h"
#include "common/base/text.h"

/* BROWSER is a command in which "%s" stands for the path. Without one, the path is appended. It is
 * not waited for, and has a session of its own so that it outlives the terminal. */
static int start_browser(char *browser, const char *path)
{
    _cleanup_(texts_free) Texts words = {};
    _cleanup_vector_ Words command = {};
    bool has_place = strstr(browser, "%s");

    for (char *word; (word = strsep(&browser, " "));) {
        const char *place = strstr(word, "%s");

        if (place)
            VECTOR_PUSH(&words,
                        must_asprintf("%.*s%s%s", (int)(place - word), word, path, place + 2));
        else if (*word)
            VECTOR_PUSH(&words, must_strdup(word));
    }
    if (words.n == 0)
        return -ENOENT;

    VECTOR_APPEND(&command, &words);
    if (!has_place)
        VECTOR_PUSH(&command, path);
    return subprocess_detach(&command);
}

/* Takes the first browser of a list with colons that can be started. */
static void open_in_browser(const char *path)
{
    bool has_display = getenv_nonempty("DISPLAY") || getenv_nonempty("WAYLAND_DISPLAY");
    const char *browsers = getenv_nonempty("BROWSER") ?: has_display ? "xdg-open" : NULL;
    int r = -ENOENT;

    if (!browsers)
        return;

    _cleanup_free_ char *copy = must_strdup(browsers);
    for (char *rest = copy; r < 0 && rest;)
        r = start_browser(strsep(&rest, ":"), path);
    if (r < 0)
        log_warning("cannot run %s: %s; open the page yourself, or set $BROWSER", browsers,
                    strerror(-r));
}

static int write_and_open(const Options *options, Selection *selection, const char *path,
                          Error *error)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    ExportSpec spec = options_export(options);

    spec.output = path;
    int r = export_run(export_format_find("html"), &spec, selection, &diagnostics, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *absolute = realpath(path, NULL);
    _cleanup_free_ char *safe = text_escape(absolute ?: path);
    puts(safe);
    open_in_browser(absolute ?: path);
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};

    if (options->by && !is_grouping(options->by))
        return error_set(error, -EINVAL, "--by takes host or label:NAME");
    if (options->output &&
        (streq(options->output, "-") || output_is_written_in_place(options->output)))
        return error_set(error, -EINVAL, "give -o a file, or use 'profctl export --format html'");

    int r = select_recordings(options, &selection, error);
    if (r < 0)
        return r;
    if (options->output)
        return write_and_open(options, &selection, options->output, error);

    /* A page has command lines, so only its owner may enter its directory. */
    const char *parent = getenv_nonempty("TMPDIR") ?: "/tmp";
    _cleanup_free_ char *directory = must_asprintf("%s/profd-view-XXXXXX", parent);
    if (!mkdtemp(directory))
        return error_set_errno(error, "cannot make a directory in %s: %m", parent);

    _cleanup_free_ char *path = must_asprintf("%s/profile.html", directory);
    r = write_and_open(options, &selection, path, error);
    if (r < 0)
        rmdir(directory);
    return r;
}

const Command command_view = {
    .name = "view",
    .summary = "open a profile in the browser",
    .usage = "view [RECORDING...] [OPTIONS]",
    .description =
        "Writes the recordings as one page that needs no network, prints its path, and opens it\n"
        "with $BROWSER, or with xdg-open if there is a display. The page has a timeline, a flame\n"
        "graph, and each function's callers and callees, for any time range, process, thread\n"
        "and event. It holds command lines, so check them before you publish it.",
    .examples = "  profctl view\n"
                "  profctl view build.profd --sources\n"
                "  profctl view --label package=zlib -o zlib.html",
    .groups = OPTIONS_VIEW | OPTIONS_READING | OPTIONS_FLEET,
    .max_arguments = SIZE_MAX,
    .run = run,
};
