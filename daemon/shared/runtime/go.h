/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds both stacks of a thread of a Go program, and copies the one that the thread is not on.
 *
 * The runtime calls a goroutine a g, and a thread an m. Each has a pointer to the other, which is
 * how a candidate for either is checked. */
#pragma once

#include "daemon/shared/runtime/walk.h"

/* Offsets in a g. They are the same since Go 1.18, but for the link register's. */
#define G_STACK_LOW 0
#define G_STACK_HIGH 8
#define G_THREAD 48
#define G_SAVED_SP 56
#define G_SAVED_PC 64
#define G_BYTES 104

/* An m starts with its own g, and has the running one at one of these offsets. Go 1.25 has removed
 * a word from before that, and the same from before a g's link register. */
#define M_GOROUTINE 192
#define M_GOROUTINE_1_25 184
#define G_SAVED_LINK 96

#define GO_CHUNK_BYTES 1024UL
#define GO_COPY_BYTES_MAX                                                                          \
    ((RUNTIME_STATE_BYTES_MAX - sizeof(RuntimeState) - sizeof(GoState)) & -GO_CHUNK_BYTES)

/* Returns the m of the g at ADDRESS, or zero if that is no g. */
static inline __u64 go_thread_of(RuntimeWalk *walk, __u64 address)
{
    __u64 thread = address ? read_word(walk, address + G_THREAD) : 0;

    return thread && read_word(walk, read_word(walk, thread) + G_THREAD) == thread ? thread : 0;
}

/* Fills in what the state has of the g at OFFSET in THREAD. Returns false if there is none. */
static inline bool read_goroutine(RuntimeWalk *walk, __u64 thread, __u64 offset)
{
    __u64 goroutine = read_word(walk, thread + offset);
    GoState *go = &walk->go;

    if (!goroutine || !read_object(walk, goroutine, G_BYTES) || member(walk, G_THREAD) != thread)
        return false;

    go->stack_low = member(walk, G_STACK_LOW);
    go->stack_high = member(walk, G_STACK_HIGH);
    go->saved_sp = member(walk, G_SAVED_SP);
    go->saved_pc = member(walk, G_SAVED_PC);
    go->saved_link = member(walk, G_SAVED_LINK - (M_GOROUTINE - offset));
    return true;
}

/* A page that is not present reads as zeros. */
static long copy_go_chunk(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;

    read_task(walk, end_of_output(walk), GO_CHUNK_BYTES,
              walk->go.copy_address + index * GO_CHUNK_BYTES);
    walk->n_words += GO_CHUNK_BYTES / 8;
    return 0;
}

/* Returns the top of a stack that the C library has made, given an ADDRESS in it, or zero. */
static inline __u64 top_of_c_stack(const WalkedThread *thread, __u64 address)
{
    __u64 top = thread->pid == thread->tid ? thread->arguments : thread->thread_pointer;

    return top - address <= THREAD_STACK_BYTES_MAX ? top : 0;
}

/* A call of the vDSO leaves a goroutine's stack without saving its place. So as much of the stack
 * is copied as fits, unless the saved place is further down. */
static inline __u64 start_of_goroutine_copy(const GoState *go)
{
    __u64 start = go->stack_high - go->stack_low > GO_COPY_BYTES_MAX
                      ? go->stack_high - GO_COPY_BYTES_MAX
                      : go->stack_low;

    return go->saved_sp >= go->stack_low && go->saved_sp < start ? go->saved_sp : start;
}

static inline void walk_go(RuntimeWalk *walk)
{
    const GoLayout *layout = &walk->layout.go;
    const WalkedThread *own = &walk->thread;
    RuntimeWalk *context = walk;
    GoState *go = &walk->go;
    __u64 thread = 0, end = 0;

    if (layout->thread_slot && own->thread_pointer)
        thread =
            go_thread_of(walk, read_word(walk, own->thread_pointer + (__u64)layout->thread_slot));
    if (!thread)
        thread = go_thread_of(walk, own->go_register);
    if (!thread)
        return;

    *go = (GoState){};
    if (!read_goroutine(walk, thread, M_GOROUTINE))
        read_goroutine(walk, thread, M_GOROUTINE_1_25);
    read_object(walk, read_word(walk, thread), G_BYTES);
    go->system_sp = member(walk, G_SAVED_SP);

    /* Under a goroutine, the thread's own stack has frames only if C has called Go. */
    if (own->sp >= go->stack_low && own->sp < go->stack_high) {
        walk->stack_top = go->stack_high;
        go->copy_address = go->system_sp;
        end = layout->has_cgo ? top_of_c_stack(own, go->system_sp) : 0;
    } else {
        if (!layout->has_cgo && own->sp >= member(walk, G_STACK_LOW) &&
            own->sp < member(walk, G_STACK_HIGH))
            walk->stack_top = member(walk, G_STACK_HIGH);
        go->copy_address = start_of_goroutine_copy(go);
        end = go->stack_high;
    }

    go->copy_address &= -GO_CHUNK_BYTES;
    APPEND_ITEM(walk, walk->go);
    if (end > go->copy_address)
        repeat((__u32)((at_most(end - go->copy_address, GO_COPY_BYTES_MAX) + GO_CHUNK_BYTES - 1) /
                       GO_CHUNK_BYTES),
               copy_go_chunk, &context);
}
