/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/stack-mapper.h"

void stack_mapper_done(StackMapper *mapper)
{
    vector_free(&mapper->mappings);
    vector_free(&mapper->path);
}

void stack_mapper_begin(StackMapper *mapper, const Segment *segment)
{
    mapper->segment = segment;
    mapper->mappings.n = 0;
    VECTOR_EXTEND(&mapper->mappings, segment->nodes.n + 1);
}

uint32_t stack_mapper_map(StackMapper *mapper, uint32_t root, uint32_t node)
{
    const SegmentNode *nodes = mapper->segment->nodes.items;
    NodeMapping *mappings = mapper->mappings.items;

    for (; node && !(mappings[node].id && mappings[node].root == root);
         node = nodes[node - 1].parent)
        VECTOR_PUSH(&mapper->path, node);

    uint32_t id = node ? mappings[node].id : root;
    while (mapper->path.n > 0) {
        node = mapper->path.items[--mapper->path.n];
        id = mapper->extend(mapper->userdata, id, nodes[node - 1].frame);
        mappings[node] = (NodeMapping){ root, id };
    }
    return id;
}
