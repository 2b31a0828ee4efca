/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a running sampler asks of profd or tells it. */
#pragma once

#include "daemon/server/run/run.h"

/* Takes one message, and returns as message_receive() does. */
int sampler_message_receive(Run *run, int socket);
