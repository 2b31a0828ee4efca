/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An NSS module with one group. Like systemd's it needs a timerfd, and it answers only when whoever
 * has opened the FIFO at GATE closes it. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <nss.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#ifndef GATE
#define GATE "gate"
#endif

enum nss_status _nss_gated_getgrnam_r(const char *name, struct group *result, char *buffer,
                                      size_t size, int *error)
{
    static char *no_members[] = { NULL };
    char byte;

    int gate = open(GATE, O_RDONLY);
    while (read(gate, &byte, 1) > 0)
        continue;
    close(gate);

    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    if (timer < 0) {
        *error = errno;
        return NSS_STATUS_UNAVAIL;
    }
    close(timer);

    if (strcmp(name, "gated") != 0)
        return NSS_STATUS_NOTFOUND;
    *result = (struct group){ "gated", "x", 51234, no_members };
    return NSS_STATUS_SUCCESS;
}
