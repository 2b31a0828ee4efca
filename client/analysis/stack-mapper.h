/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies the stacks of a profile's segments into one tree of the caller's, whose root is node 0. It
 * remembers where each of a segment's nodes went, so that shared callers are looked up once. */
#pragma once

#include "common/recording/segment.h"

/* The tree's node for a segment's node, below the tree's node ROOT. Nearly every node of a segment
 * occurs under just one root. */
typedef struct NodeMapping {
    uint32_t root, id;
} NodeMapping;

/* Set the first two members, and zero the rest. */
typedef struct StackMapper {
    /* Returns the child of the tree's node PARENT for the segment's FRAME, and adds it if it is
     * new. */
    uint32_t (*extend)(void *userdata, uint32_t parent, uint32_t frame);
    void *userdata;

    /* Private. */
    const Segment *segment;
    VECTOR(NodeMapping) mappings; /* by the segment's node */
    IdVector path;
} StackMapper;

void stack_mapper_done(StackMapper *mapper);

/* Call this for each segment, before its stacks are mapped. */
void stack_mapper_begin(StackMapper *mapper, const Segment *segment);

/* Returns the tree's node for the stack that ends in the segment's NODE, placed below ROOT. */
uint32_t stack_mapper_map(StackMapper *mapper, uint32_t root, uint32_t node);
