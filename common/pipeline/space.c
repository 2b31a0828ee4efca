#include "common/pipeline/space.h"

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

    VECTOR_FOREACH(mapping, &space->mappings)
        mapped_file_unref(mapping->file);
    vector_free(&space->mappings);
    free(space);
}

static AddressSpace *make_private(AddressSpace *shared)
{
    if (shared && shared->references == 1)
        return shared;

    AddressSpace *copy = NEW(AddressSpace);
    copy->references = 1;
    if (shared) {
        VECTOR_FOREACH(mapping, &shared->mappings) {
            VECTOR_PUSH(&copy->mappings, *mapping);
            mapped_file_ref(mapping->file);
        }
        shared->references--;
    }
    return copy;
}

void space_map(AddressSpace **space, const Mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;

    AddressSpace *own = *space = make_private(*space);
    VECTOR_RESERVE(&own->mappings, 2);

    /* Those from FIRST up to AFTER overlap the new one, and the outer two may stick out. */
    Mapping *items = own->mappings.items, replacements[3];
    size_t first = VECTOR_UPPER_BOUND(&own->mappings, end, mapping->start);
    size_t after = VECTOR_UPPER_BOUND(&own->mappings, start, mapping->end - 1);
    size_t n = 0;

    if (first < after && items[first].start < mapping->start) {
        replacements[n] = items[first];
        replacements[n++].end = mapping->start;
    }
    replacements[n++] = *mapping;
    if (first < after && items[after - 1].end > mapping->end) {
        replacements[n] = items[after - 1];
        replacements[n].offset += mapping->end - replacements[n].start;
        replacements[n++].start = mapping->end;
    }

    for (size_t i = 0; i < n; i++)
        mapped_file_ref(replacements[i].file);
    for (size_t i = first; i < after; i++)
        mapped_file_unref(items[i].file);

    memmove(items + first + n, items + after, (own->mappings.n - after) * sizeof *items);
    memcpy(items + first, replacements, n * sizeof *items);
    own->mappings.n += n - (after - first);
}

const Mapping *space_find(const AddressSpace *space, uint64_t address)
{
    if (!space)
        return NULL;

    size_t i = VECTOR_UPPER_BOUND(&space->mappings, end, address);
    return i < space->mappings.n && space->mappings.items[i].start <= address
               ? &space->mappings.items[i]
               : NULL;
}
