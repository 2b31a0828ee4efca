/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the state of the current task's language runtime, if the collector has found one in its
 * process. daemon/shared/runtime has the readers. */
#pragma once

#include "daemon/collector/bpf/state.h"

#define read_task(walk, to, size, address) (bpf_probe_read_user(to, size, (void *)(address)) == 0)
#define read_task_string(walk, to, size, address)                                                  \
    bpf_probe_read_user_str(to, size, (void *)(address))
#define repeat(n, callback, context) bpf_loop(n, callback, context, 0)
#define WALK_FUNCTION GLOBAL_FUNCTION
#include "daemon/shared/runtime/any.h"

#include "daemon/collector/bpf/directory.h"

/* The first four bytes of a file's name. */
#define NAME_START(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

static __always_inline BpfRuntime *find_runtime(struct task_struct *task)
{
    return bpf_task_storage_get(&runtimes, task->group_leader, NULL, 0);
}

static __always_inline RuntimeWalk *find_walk(const Scratch *scratch)
{
    __u32 index = bpf_get_smp_processor_id() * SCRATCH_SAMPLERS + scratch->user_index;

    return bpf_map_lookup_elem(&walks, &index);
}

/* Fills in the members of SCRATCH that describe the runtime, once for all recordings. SCRATCH has
 * the task's user registers. */
static __always_inline void read_runtime(struct task_struct *task, Scratch *scratch)
{
    if (scratch->has_read_runtime)
        return;

    scratch->has_read_runtime = true;
    scratch->runtime_size = scratch->script_signature = scratch->runtime_stack_top = 0;

    const BpfRuntime *runtime = find_runtime(task);
    RuntimeWalk *walk =
        runtime && !registers_are_32_bit(&scratch->user) ? find_walk(scratch) : NULL;
    if (!walk)
        return;

    walk->layout = runtime->layout;
    walk->thread.pid = task->tgid;
    walk->thread.tid = task->pid;
    walk->thread.thread_pointer = thread_pointer_of(task);
    walk->thread.sp = scratch->user.sp;
    walk->thread.go_register = go_register_of(&scratch->user);
    walk->thread.arguments = task->mm->start_stack;
    walk->thread.exec_id = task->self_exec_id;
    walk->thread.time = bpf_ktime_get_ns();
    if (walk_runtime(walk) > 0 && walk->layout.kind == RUNTIME_PERL && !walk->has_directory) {
        walk->has_directory = true;
        add_working_directory(walk);
    }
    scratch->runtime_size = sizeof(__u64) * walk->n_words;
    scratch->script_signature = walk->signature;
    scratch->runtime_stack_top = walk->stack_top;
}

/* A new process starts with a copy of its parent's memory. */
static __always_inline void inherit_runtime(struct task_struct *parent, struct task_struct *child)
{
    BpfRuntime *runtime = child->tgid == parent->tgid ? NULL : find_runtime(parent);

    if (runtime)
        bpf_task_storage_get(&runtimes, child, runtime, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Whether the name of a new PROGRAM suggests an interpreter. */
static __always_inline bool may_be_interpreter(struct linux_binprm *program)
{
    __u32 start = 0;

    bpf_probe_read_kernel(&start, sizeof start,
                          BPF_CORE_READ(program, file, f_path.dentry, d_name.name));
    return start == NAME_START('p', 'y', 't', 'h') || start == NAME_START('p', 'e', 'r', 'l');
}
