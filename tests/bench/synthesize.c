/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* synthesize FILE SAMPLES NODES: writes a recording of random stacks, some 25 frames deep, over
 * 10,000 functions. It has at least that many nodes. */
#include <stdio.h>

#include "common/ingest/stack-tree.h"
#include "tests/unit/unit.h"

#define FUNCTIONS 10000
#define DEPTH 25
#define SAMPLES_PER_COMMIT 2000

static uint32_t random_frame(StackTree *tree, uint64_t *seed)
{
    return tree_kernel_frame(
        tree, (KernelFrame){ 1 + random_below(seed, FUNCTIONS), 4 * random_below(seed, 8) });
}

/* A new one leaves a known one for its last few frames. */
static uint32_t new_stack(StackTree *tree, const IdVector *known, uint64_t *seed)
{
    uint32_t node = known->n > 0 ? known->items[random_below(seed, known->n)] : 0;
    uint32_t n = node ? 1 + random_below(seed, 12) : DEPTH;

    for (uint32_t i = 0; node && i < n; i++)
        node = tree->segment.nodes.items[node - 1].parent;
    while (n-- > 0)
        node = tree_call(tree, node, random_frame(tree, seed));
    return node;
}

static void add_samples(StackTree *tree, uint64_t samples, uint64_t nodes)
{
    _cleanup_vector_ IdVector known = {};
    uint64_t seed = 1, made = 0;

    for (uint64_t i = 1; i <= samples; i++) {
        size_t before = tree->segment.nodes.n;
        uint32_t stack;

        if (before == 0)
            known.n = 0;
        if (known.n == 0 || made < nodes * i / samples)
            VECTOR_PUSH(&known, stack = new_stack(tree, &known, &seed));
        else
            stack = known.items[random_below(&seed, known.n)];
        made += tree->segment.nodes.n - before;

        tree_add_sample(tree, &(SegmentSample){ 500 * i + random_below(&seed, 20), 1001001, 1,
                                                stack, .cpu = (uint32_t)i % 2, .event = 1 });
        if (i % SAMPLES_PER_COMMIT == 0)
            tree_flush(tree);
    }
    tree_flush(tree);
}

int main(int argc, char **argv)
{
    _cleanup_(writer_freep) RecordingWriter *writer = NULL;
    _cleanup_(info_done) RecordingInfo info = {};

    if (argc != 4 || writer_create(argv[1], false, &writer) < 0)
        return 2;

    _cleanup_(tree_done) StackTree tree = { .writer = writer };
    info_init(&info);
    info.state = RECORDING_DONE;
    info.totals.samples = strtoull(argv[2], NULL, 10);
    snprintf(info.event, sizeof info.event, "cpu-clock");

    writer_add_event(writer, &(EventRow){ .name = "cpu-clock", .unit = "ns" });
    writer_add_process(writer, &(ProcessRow){ .pid = 1, .name = "made-up" });
    writer_add_thread(writer, &(ThreadRow){ .process = 1, .tid = 1, .name = "made-up" });
    for (int i = 0; i < FUNCTIONS; i++) {
        _cleanup_free_ char *name = must_asprintf("_ZN9something13function%dEPKcm", 10000 + i);
        tree_define_kernel_symbol(&tree, "", name, 32, 0);
    }
    add_samples(&tree, info.totals.samples, strtoull(argv[3], NULL, 10));
    return writer_commit(writer, &info) < 0;
}
