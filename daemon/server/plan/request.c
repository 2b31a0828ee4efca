/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/request.h"

#include "common/base/io.h"

void request_done(Request *request)
{
    free(TAKE_PTR(request->job));
    info_done(&request->info);
    closep(&request->cgroup_fd);
}
