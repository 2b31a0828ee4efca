/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* spin [SECONDS]: burns CPU time in a function whose name the build chooses. */
#include "work.h"

#ifndef NAME
#define NAME spin
#endif

double NAME(double seconds);
KEEP double NAME(double seconds)
{
    return burn(seconds);
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
    NAME(argc > 1 ? strtod(argv[1], NULL) : 0.2);
    return 0;
}
#endif
