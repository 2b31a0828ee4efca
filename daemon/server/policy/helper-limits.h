/* Bounds the memory and the CPU time that one account's helpers take together. Its owner chooses
 * what they parse and emulate, and they run outside of that user's own cgroup. */
#pragma once

#include "daemon/server/api/server.h"

/* To be called about once a second. Ends the heaviest recording of each account that is over. */
void helper_limits_check(Server *server);
