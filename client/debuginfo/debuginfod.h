/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks the servers in $DEBUGINFOD_URLS for files, within a time limit for all requests together. */
#pragma once

#include "common/base/macro.h"

typedef enum DownloadKind {
    DOWNLOAD_DEBUG_INFO,
    DOWNLOAD_EXECUTABLE,
    DOWNLOAD_SOURCE,
} DownloadKind;

/* A zeroed Downloader is ready, with the default time limits. */
typedef struct Downloader {
    uint64_t limit_usec;
    bool is_off; /* no server is asked */

    /* Private. */
    struct debuginfod_client *client;
    uint64_t spent_usec, begun_usec, heard_usec;
    long bytes;
    bool shows_progress;
} Downloader;

void downloader_done(Downloader *downloader);

/* Downloads a file for the binary with this IDENTITY, which must be a build-id. Returns the file's
 * path in the user's cache, or NULL. SUBJECT is the source file's path for DOWNLOAD_SOURCE, and
 * otherwise the binary's path. */
char *downloader_fetch(Downloader *downloader, DownloadKind kind, const char *identity,
                       const char *subject);
