/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Source for a fleet. It presents each part (a set of recordings that the server has summed; see
 * client/fleet/fleet.h) as one recording. */
#pragma once

#include "client/analysis/source.h"
#include "client/fleet/fleet.h"

/* Takes over FLEET, on which fleet_choose() must be called before any recording is opened. A
 * RecordingRef's `index` is an index in the fleet's `parts`. */
Source *fleet_source_new(Fleet *fleet);
