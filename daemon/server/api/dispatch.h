/* Hands each call to its method, after checking who calls and with what parameters. */
#pragma once

#include "daemon/server/api/connection.h"

extern const Dispatcher method_dispatcher;
