/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Hands each call to its method, after checking who calls and with what parameters. */
#pragma once

#include "daemon/server/api/connection.h"

extern const Dispatcher method_dispatcher;
