/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd gives up what neither it nor a helper needs. Helpers inherit the rest, and drop more. */
#pragma once

#include "common/base/error.h"

/* *RET_KEEPS_SYS_ADMIN: this kernel takes nothing less for perf_event_open. */
int confine_daemon(bool *ret_keeps_sys_admin, Error *error);
