/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs exactly 100,000,005 instructions in user mode. */
    .global _start
_start:
    movz x1, 0x02fa, lsl 16
    movk x1, 0xf080
1:  subs x1, x1, 1
    b.ne 1b
    mov x0, 0
    mov x8, 93
    svc 0
