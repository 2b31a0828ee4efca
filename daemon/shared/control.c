/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/control.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"

Job *helper_begin(const char *name)
{
    char *data;
    size_t size;

    prctl(PR_SET_NAME, name);
    prctl(PR_SET_DUMPABLE, 0);
    srandom((unsigned)monotonic_nsec());

    /* profd decides when a helper ends, so that a recording is closed in good order. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (fcntl(FD_JOB, F_GET_SEALS) <= 0 || read_all(FD_JOB, &data, &size) < 0 ||
        size < sizeof(Job) || size < sizeof(Job) + ((Job *)data)->n_groups * sizeof(gid_t)) {
        log_error("this program is started by profd, and has no use of its own");
        exit(2);
    }
    close(FD_JOB);
    log_set_level(((Job *)data)->log_level);
    return (Job *)data;
}
