/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fixed limits, which profd.conf(5) lists. The limits per user are settings, and are not
 * here. */
#pragma once

#define LIMIT_REQUEST_BYTES 65536
#define LIMIT_REQUEST_DEPTH 16
#define LIMIT_REQUEST_SECONDS 30
#define LIMIT_FREQUENCY 20000
#define LIMIT_EMULATED_FREQUENCY 5000
#define LIMIT_FRAMES 1024
#define LIMIT_BRANCHES 1024
#define LIMIT_EVENTS 64
#define LIMIT_EVENT_BYTES 159
#define LIMIT_EVENT_LIST_BYTES 4096
#define LIMIT_CPU_LIST_BYTES 4095
#define LIMIT_INTERVAL_USEC_MIN 10000
#define LIMIT_READINGS_PER_SECOND 50000
#define LIMIT_DURATION_USEC 3200000000000000 /* a century */
#define LIMIT_ARGUMENT_BYTES 4096
#define LIMIT_JIT_BYTES 268435456
#define LIMIT_LABELS 32
#define LIMIT_LABEL_BYTES 256
#define LIMIT_THREADS 64
#define LIMIT_RECORDINGS_PER_TASK 120
/* The most interrupts a second that one user's recordings may cause in a cgroup that others
 * share. */
#define LIMIT_SHARED_RATE 50000
#define LIMIT_STACK_BYTES 262144
/* Without BPF the limit is the kernel's: a perf sample's size is a 16-bit number. */
#define LIMIT_PERF_STACK_BYTES 65528

#define DEFAULT_FREQUENCY 999
/* Without BPF each sample takes this much of a perf ring, however little of the stack is in use.
 * GCC has frames of several KiB: with 32 KiB, three times as many of its stacks are truncated. */
#define DEFAULT_PERF_STACK_BYTES 49152
