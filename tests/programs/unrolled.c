/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A loop that is unrolled into straight code. */
unsigned table[64];

__attribute__((noinline)) unsigned hash(unsigned value) /* hash */
{
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        value = value * 31 + table[value & 63]; /* body */
    return value;
}

int main(int argc, char **argv)
{
    return (int)hash(argc);
}
