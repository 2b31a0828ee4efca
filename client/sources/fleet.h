/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fleet as a source. Each of its parts (see client/fleet/fleet.h) is one recording of sums. */
#pragma once

#include "client/analysis/source.h"
#include "client/fleet/fleet.h"

/* Takes over FLEET, whose parts have been chosen. A RecordingRef's `index` is that of a part. */
Source *fleet_source_new(Fleet *fleet);
