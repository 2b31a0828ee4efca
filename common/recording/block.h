/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Encodes and decodes blocks. A block holds what was added to a segment (segment.h) between two
 * commits. docs/file-format.md has the layout. */
#pragma once

#include "common/recording/segment.h"

/* Replaces OUT with an uncompressed block of all that was added to SEGMENT after FROM. */
void block_encode(const Segment *segment, SegmentMark from, Buffer *out);

/* Appends an uncompressed block to SEGMENT, and checks each reference within it. */
int block_decode(Segment *segment, const void *data, size_t size);

void block_compress(const Buffer *plain, Buffer *out);
int block_decompress(const void *data, size_t size, Buffer *out);
