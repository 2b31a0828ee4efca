/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Confines profd: it gives up the privileges that neither it nor a helper process needs. Helpers
 * inherit the rest, and drop more. */
#pragma once

#include "common/base/error.h"

/* *RET_KEEPS_SYS_ADMIN tells whether CAP_SYS_ADMIN was kept, because this kernel demands it for
 * perf_event_open(). */
int confine_daemon(bool *ret_keeps_sys_admin, Error *error);
