/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Handles the messages that a running sampler sends to profd. */
#pragma once

#include "daemon/server/run/run.h"

/* Receives and handles one message, and returns as message_receive() does. */
int sampler_message_receive(Run *run, int socket);
