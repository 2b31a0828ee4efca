/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client/util/format.h"
#include "client/util/library.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/parse.h"
#include "common/elf/binary.h"

#define DEFAULT_LIMIT_USEC (30 * USEC_PER_SEC)
#define DEFAULT_SILENCE_USEC (3 * USEC_PER_SEC)

#define CALL(...) LIBRARY_CALL(library, __VA_ARGS__)
static void *library;

static uint64_t now_usec(void)
{
    return monotonic_nsec() / NSEC_PER_USEC;
}

static int watch(debuginfod_client *client, long bytes, long size)
{
    Downloader *downloader = CALL(debuginfod_get_user_data, client);
    uint64_t now = now_usec(), spent = downloader->spent_usec + now - downloader->begun_usec;

    /* Without a URL, the numbers are of its cache being cleaned. */
    if (CALL(debuginfod_get_url, client) && bytes > downloader->bytes) {
        downloader->bytes = bytes;
        downloader->heard_usec = now;
        downloader->shows_progress = spent > USEC_PER_SEC && isatty(STDERR_FILENO);
        if (downloader->shows_progress)
            fprintf(stderr, "\rDownloading debug info: %s\033[K", format_size(bytes).text);
    }
    downloader->is_off =
        spent > (downloader->limit_usec ?: DEFAULT_LIMIT_USEC) ||
        now - downloader->heard_usec > (downloader->limit_usec ?: DEFAULT_SILENCE_USEC);
    return downloader->is_off;
}

/* libdebuginfod 0.192 calls watch() only once a server has answered. Until then, nothing but its
 * own limit ends the wait, and that is in whole seconds. */
static void set_library_limit(const Downloader *downloader)
{
    uint64_t usec = downloader->limit_usec ?: DEFAULT_LIMIT_USEC;
    _cleanup_free_ char *seconds = must_asprintf("%" PRIu64, (usec - 1) / USEC_PER_SEC + 1);

    setenv(DEBUGINFOD_MAXTIME_ENV_VAR, seconds, false);
}

static bool begin(Downloader *downloader)
{
    if (!*skip_spaces(getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
        return false;

    library = library ?: dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    downloader->client = library ? CALL(debuginfod_begin) : NULL;
    if (!downloader->client) {
        log_warning("cannot ask " DEBUGINFOD_URLS_ENV_VAR " without " DEBUGINFOD_SONAME);
        return false;
    }
    set_library_limit(downloader);
    CALL(debuginfod_set_user_data, downloader->client, downloader);
    CALL(debuginfod_set_progressfn, downloader->client, watch);
    return true;
}

void downloader_done(Downloader *downloader)
{
    if (downloader->client)
        CALL(debuginfod_end, TAKE_PTR(downloader->client));
}

static int ask(debuginfod_client *client, DownloadKind kind, const char *hex, const char *subject,
               char **ret)
{
    const unsigned char *id = (const unsigned char *)hex;

    if (kind == DOWNLOAD_SOURCE)
        return CALL(debuginfod_find_source, client, id, 0, subject, ret);
    if (kind == DOWNLOAD_EXECUTABLE)
        return CALL(debuginfod_find_executable, client, id, 0, ret);
    return CALL(debuginfod_find_debuginfo, client, id, 0, ret);
}

char *downloader_fetch(Downloader *downloader, DownloadKind kind, const char *identity,
                       const char *subject)
{
    const char *hex = build_id_of(identity);
    char *path = NULL;

    if (!hex || downloader->is_off || (kind == DOWNLOAD_SOURCE && *subject != '/'))
        return NULL;
    if (!downloader->client && (downloader->is_off = !begin(downloader)))
        return NULL;

    downloader->begun_usec = downloader->heard_usec = now_usec();
    downloader->bytes = 0;
    int fd = ask(downloader->client, kind, hex, subject, &path);
    downloader->spent_usec += now_usec() - downloader->begun_usec;
    if (TAKE_VALUE(downloader->shows_progress, false))
        fputs("\r\033[K", stderr);

    if (fd >= 0) {
        close(fd);
        return path;
    }
    if (downloader->is_off || fd == -ETIME) {
        downloader->is_off = true;
        log_warning("gave up on debuginfod after %s, so names or lines may be missing; "
                    "--debuginfod-timeout allows more",
                    format_duration(downloader->spent_usec).text);
    } else if (fd != -ENOENT) {
        log_warning("cannot use debuginfod (%s), so names or lines may be missing", strerror(-fd));
        downloader->is_off = true;
    }
    return NULL;
}
