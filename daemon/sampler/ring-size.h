/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the size of a sampler's BPF ring from its traffic. Most recordings on a build farm are
 * idle at any given time, and a few keep every CPU busy. */
#pragma once

#include "common/base/macro.h"

/* A zeroed RingSizer has seen no traffic. */
typedef struct RingSizer {
    uint64_t window_start, window_bytes;
    uint64_t last_need; /* when the traffic last justified the ring's size */
} RingSizer;

/* BYTES have been offered to a ring of SIZE since the last call, whether they fitted or not.
 * Returns the size that the ring should have. */
uint64_t ring_sizer_update(RingSizer *sizer, uint64_t size, uint64_t bytes, uint64_t now);
