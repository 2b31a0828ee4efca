/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collector's BPF program. It chooses tasks in the kernel, so that timers can be shared and no
 * process has to be moved. docs/architecture.md has the design. */
#include "daemon/collector/bpf/heap.h"
#include "daemon/collector/bpf/lifetimes.h"
#include "daemon/collector/bpf/tasks.h"
#include "daemon/collector/bpf/ticks.h"
#include "daemon/collector/bpf/wakers.h"

/* The kernel offers the helpers that read memory only to a program that declares this. */
char LICENSE[] SEC("license") = "GPL";
