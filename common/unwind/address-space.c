/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A treap whose nodes are shared. Each fork and each sample that waits to be unwound holds a
 * snapshot, and a change copies only the nodes on its path. */
#include "common/unwind/address-space.h"

#include <xxhash.h>

struct AddressSpace {
    Mapping mapping;
    AddressSpace *below, *above;
    uint32_t rank; /* at least that of all under it */
    unsigned references;
};

AddressSpace *space_ref(AddressSpace *space)
{
    if (space)
        space->references++;
    return space;
}

void space_unref(AddressSpace *space)
{
    if (!space || --space->references > 0)
        return;

    space_unref(space->below);
    space_unref(space->above);
    mapped_file_unref(space->mapping.file);
    free(space);
}

/* The seed is secret, or a program could choose addresses that make the tree a list. */
static uint32_t rank_of(uint64_t start)
{
    static uint64_t seed;

    if (!seed)
        arc4random_buf(&seed, sizeof seed);
    return (uint32_t)XXH3_64bits_withSeed(&start, sizeof start, seed);
}

static AddressSpace *node_new(Mapping mapping)
{
    AddressSpace *node = NEW(AddressSpace);

    *node = (AddressSpace){ mapping, .rank = rank_of(mapping.start), .references = 1 };
    mapped_file_ref(mapping.file);
    return node;
}

/* This and the next two take over the references that they are given. */
static AddressSpace *make_private(AddressSpace *node)
{
    if (node->references == 1)
        return node;

    AddressSpace *copy = node_new(node->mapping);
    copy->below = space_ref(node->below);
    copy->above = space_ref(node->above);
    node->references--;
    return copy;
}

/* A mapping across ADDRESS goes below, and loses its part above. */
static void split(AddressSpace *space, uint64_t address, AddressSpace **below, AddressSpace **above)
{
    while (space) {
        space = make_private(space);
        if (space->mapping.start < address) {
            space->mapping.end = MIN(space->mapping.end, address);
            *below = space;
            below = &space->above;
            space = space->above;
        } else {
            *above = space;
            above = &space->below;
            space = space->below;
        }
    }
    *below = *above = NULL;
}

static AddressSpace *join(AddressSpace *below, AddressSpace *above)
{
    if (!below || !above)
        return below ?: above;

    if (below->rank >= above->rank) {
        below = make_private(below);
        below->above = join(below->above, above);
        return below;
    }
    above = make_private(above);
    above->below = join(below, above->below);
    return above;
}

/* Of a mapping across ADDRESS, the part above. */
static AddressSpace *rest_from(const AddressSpace *space, uint64_t address)
{
    const Mapping *cut = space_find(space, address);

    if (!cut || cut->start == address)
        return NULL;
    return node_new((Mapping){ address, cut->end, cut->offset + address - cut->start, cut->file });
}

void space_map(AddressSpace **space, const Mapping *mapping)
{
    AddressSpace *below, *covered, *above;

    if (mapping->start >= mapping->end)
        return;

    AddressSpace *added = join(node_new(*mapping), rest_from(*space, mapping->end));
    split(*space, mapping->start, &below, &above);
    split(above, mapping->end, &covered, &above);
    space_unref(covered);
    *space = join(join(below, added), above);
}

uint64_t space_end(const AddressSpace *space)
{
    while (space && space->above)
        space = space->above;
    return space ? space->mapping.end : 0;
}

const Mapping *space_find(const AddressSpace *space, uint64_t address)
{
    while (space && (address < space->mapping.start || address >= space->mapping.end))
        space = address < space->mapping.start ? space->below : space->above;
    return space ? &space->mapping : NULL;
}
