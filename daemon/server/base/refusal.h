/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/varlink/protocol.h"

/* Parsers of a client's input and the sampler's access checks return a negative errno. This gives
 * the protocol's error for it, and passes other codes through. Do not apply it to a failure of
 * profd's own, such as a missing file in the store: the client would take that for its mistake. */
int refusal_from_errno(int code);
