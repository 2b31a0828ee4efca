/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a program's counts show of its basic blocks. Nothing is disassembled, so a branch that was
 * never taken ends no block. Nor does a call. */
#pragma once

#include "client/pgo/training.h"

typedef enum BranchKind {
    BRANCH_NONE,
    BRANCH_CALL,
    BRANCH_JUMP, /* or a return */
} BranchKind;

typedef struct CodeMap {
    const Counts *counts;
    AddressCounts instructions; /* those whose address is known, with their counts; ascending */

    /* Private. */
    AddressCounts block_starts;
    Map branches;    /* by source: a BranchKind */
    Map loop_starts; /* by the source of a backward jump: its target */
    Map jumps;       /* by target: the count of the branches to it from the same function */
} CodeMap;

void code_map_init(CodeMap *map, const TrainedProgram *trained);
void code_map_done(CodeMap *map);

/* Returns how often the instruction at ADDRESS ran, or without branch stacks its samples. */
uint64_t code_map_count(const CodeMap *map, uint64_t address);

/* Returns a number that all addresses of one block have in common. */
uint32_t code_map_block(const CodeMap *map, uint64_t address);

/* Returns the kind of the instruction at ADDRESS, if it was seen to branch. */
BranchKind code_map_branch(const CodeMap *map, uint64_t address);

/* Returns how much of the count at ADDRESS comes from jumps, and not from the code before it. */
uint64_t code_map_jumps(const CodeMap *map, uint64_t address);

/* Returns where the instruction at ADDRESS jumps back to in its function, or zero. */
uint64_t code_map_loop_start(const CodeMap *map, uint64_t address);

/* Whether anything ran from START to just before END. */
bool code_map_has_run(const CodeMap *map, uint64_t start, uint64_t end);
