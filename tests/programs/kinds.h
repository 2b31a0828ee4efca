/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* kinds.c and kinds.cpp have a function of each kind that compilers outline, clone, split, fold or
 * generate. Each has a branch that is taken once in eight times, with the kind as its comment. */
#pragma once

#define NOINLINE __attribute__((noinline))
#define ROUNDS 20000000

static volatile unsigned long sink;

NOINLINE static void rare(unsigned long value)
{
    sink = sink ^ value;
}

NOINLINE static void usual(unsigned long value)
{
    sink = sink + value;
}
