/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the BPF program which system calls take a path. */
#pragma once

#include "daemon/collector/maps.h"

/* TABLE is `path_arguments` in BpfGlobals. */
void path_arguments_fill(__u8 table[2][SYSCALL_NUMBERS]);
