/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A block holds what a segment gained between two commits. docs/file-format.md has the layout. */
#pragma once

#include "common/recording/segment.h"

/* Replaces OUT with everything past FROM, before compression. */
void block_encode(const Segment *segment, SegmentMark from, Buffer *out);

/* Appends to SEGMENT, and checks each reference within it. */
int block_decode(Segment *segment, const void *data, size_t size);

void block_compress(const Buffer *plain, Buffer *out);
int block_decompress(const void *data, size_t size, Buffer *out);
