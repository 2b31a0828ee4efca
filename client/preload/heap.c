/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libprofd-heap.so, which `record --heap` preloads. It passes each call on to the program's own
 * allocator, counts it, and tells profd's BPF program of those that it samples.
 *
 * It must load beside any C library, so it is not linked against one, and needs few symbols. It
 * makes its own system calls, which also leaves errno alone.
 *
 * It finds the moment of the peak from the sizes of all blocks. The highest point of the sampled
 * estimate would be wherever its error is largest. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "client/preload/block-set.h"
#include "client/preload/byte-sampler.h"
#include "common/events/heap-message.h"

#define EXPORT __attribute__((visibility("default")))
/* The first threads each have a shard of their own, and so need no locked instruction. */
#define OWN_SHARDS 64
#define SHARDS 128
#define ERRNO_MAX 4095
#define UNSHARED_BYTES_MAX (INT64_C(256) * 1024)

typedef struct Counter {
    _Atomic uint64_t total, reported;
} Counter;

/* Each thread counts in one of these, so that few share a cache line. */
typedef struct Shard {
    _Alignas(64) Counter allocations;
    Counter bytes, frees;
    _Atomic int64_t unshared_bytes; /* not yet in the process's `live_bytes` */
} Shard;

/* The kernel zeroes this in a forked process. */
typedef struct ProcessState {
    Shard shards[SHARDS];
    _Atomic int64_t live_bytes, peak_bytes;
    _Atomic uint64_t n_live; /* sampled blocks */
    _Atomic bool has_new_peak;
    BlockSet blocks;

    /* Every call reads these, so they are far from the members that often change. */
    _Atomic uint64_t n_threads;
    _Atomic uint64_t started_nsec; /* tells this process from its parent */
} ProcessState;

typedef struct ThreadState {
    ByteSampler sampler;
    Shard *shard;
    uint64_t started_nsec; /* of the process in which it took the shard */
    unsigned depth;        /* of calls into this library; only the outermost counts */
    bool owns_shard, was_called;
} ThreadState;

static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
    void *(*valloc)(size_t), *(*pvalloc)(size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
    size_t (*malloc_usable_size)(void *); /* NULL unless it is of the same allocator */
    void (*_exit)(int), (*_Exit)(int), (*quick_exit)(int);
} next;

static ProcessState *process; /* NULL if it could not be mapped */
static _Atomic uint64_t n_samples;
static bool has_started, has_greeted, is_exiting;
static _Thread_local ThreadState thread __attribute__((tls_model("initial-exec")));

/* Only jemalloc, tcmalloc and mimalloc define these. */
extern EXPORT __attribute__((weak)) char mallctl, tc_malloc, mi_malloc;

/* Only a sanitizer defines this. */
extern EXPORT __attribute__((weak)) int __sanitizer_get_ownership(const volatile void *block);

/* The sixth argument is zero. */
static inline long system_call(long number, long a, long b, long c, long d, long e)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;

    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#endif
}

/* A sanitizer or libfaketime replaces the C library's clock_gettime() with one that allocates. */
static uint64_t now_nsec(void)
{
    struct timespec now = {};

    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0, HEAP_MESSAGE_PID);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Returns what has not been reported yet. */
static uint64_t take_increase(Counter *counter)
{
    uint64_t reported = counter->reported, total;

    do
        total = counter->total;
    while (total != reported &&
           !atomic_compare_exchange_weak(&counter->reported, &reported, total));
    return total - reported;
}

static Shard *end_of_shards(void)
{
    uint64_t n_threads = process->n_threads;

    return process->shards + (n_threads < SHARDS ? n_threads : SHARDS);
}

static void send_message(HeapMessageType type, uint64_t address, uint64_t weight)
{
    HeapMessage message = { .type = type, .address = address, .weight = weight };

    for (Shard *shard = process->shards, *end = end_of_shards(); shard < end; shard++) {
        message.counts.allocations += take_increase(&shard->allocations);
        message.counts.bytes += take_increase(&shard->bytes);
        message.counts.frees += take_increase(&shard->frees);
    }
    system_call(SYS_wait4, HEAP_MESSAGE_PID, 0, WNOHANG, 0, (long)&message);
}

static void report_peak(void)
{
    if (process->has_new_peak && atomic_exchange(&process->has_new_peak, false))
        send_message(HEAP_PEAK, (uint64_t)process->peak_bytes, 0);
}

static __attribute__((noinline)) void report_exit(void)
{
    if (!process)
        return;

    int64_t live = process->live_bytes;
    for (Shard *shard = process->shards, *end = end_of_shards(); shard < end; shard++)
        live += shard->unshared_bytes;
    report_peak();
    send_message(HEAP_EXIT, live > 0 ? (uint64_t)live : 0, 0);
}

static ProcessState *map_process_state(void)
{
    long address = system_call(SYS_mmap, 0, sizeof(ProcessState), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1);

    if (address < 0 && address >= -ERRNO_MAX)
        return NULL;

    system_call(SYS_madvise, address, sizeof(ProcessState), MADV_WIPEONFORK, 0, 0);
    system_call(SYS_madvise, address, sizeof(ProcessState), MADV_NOHUGEPAGE, 0, 0);
    return (ProcessState *)address;
}

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

static bool are_in_one_file(const void *function, const void *other)
{
    Dl_info first, second;

    return dladdr(function, &first) && dladdr(other, &second) &&
           first.dli_fbase == second.dli_fbase;
}

/* The first allocation can precede this library's constructor, but no second thread. A dlsym() that
 * allocates copes with a failure. */
static void start(void)
{
    has_started = true;
    FIND_NEXT(free);
    FIND_NEXT(malloc);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(_exit);
    FIND_NEXT(_Exit);
    FIND_NEXT(quick_exit);
    if (!are_in_one_file(FIND_NEXT(malloc_usable_size), next.malloc))
        next.malloc_usable_size = NULL;
    process = map_process_state();
}

static void adapt(uint64_t weight)
{
    byte_sampler_adapt(&thread.sampler, weight, now_nsec() / 1000, n_samples, process->n_live);
}

/* Is called in a new thread, and in the one thread of a forked process. */
static void start_thread(void)
{
    uint64_t number = process->n_threads++, unset = 0;

    atomic_compare_exchange_strong(&process->started_nsec, &unset, now_nsec());
    thread.started_nsec = process->started_nsec;

    thread.owns_shard = number < OWN_SHARDS;
    if (!thread.owns_shard)
        number = OWN_SHARDS + (number - OWN_SHARDS) % (SHARDS - OWN_SHARDS);
    thread.shard = &process->shards[number];
    byte_sampler_restart(&thread.sampler, now_nsec() ^ (uintptr_t)&thread);
    adapt(0);
}

/* Returns whether the call counts. Each needs leave(). */
static inline bool enter(void)
{
    bool is_outermost = thread.depth++ == 0;

    if (!has_started)
        start();
    if (!is_outermost || !process)
        return false;
    if (!thread.shard || thread.started_nsec != process->started_nsec)
        start_thread();
    return true;
}

static inline void leave(void)
{
    thread.depth--;
}

static inline void count(Counter *counter, uint64_t amount)
{
    if (thread.owns_shard)
        atomic_store_explicit(&counter->total, counter->total + amount, memory_order_relaxed);
    else
        counter->total += amount;
}

/* A sanitizer ends the program if it is asked about a block from its own start-up. */
static inline int64_t usable_size(void *block)
{
    if (!next.malloc_usable_size ||
        (__sanitizer_get_ownership && !(has_greeted && __sanitizer_get_ownership(block))))
        return 0;
    return (int64_t)next.malloc_usable_size(block);
}

/* Returns the process's live bytes, or zero if the change has stayed in this thread's shard. A
 * thread that allocates fast shares its changes seldom. */
static inline int64_t share_live_bytes(int64_t change)
{
    _Atomic int64_t *unshared = &thread.shard->unshared_bytes;
    int64_t limit = thread.sampler.interval < UNSHARED_BYTES_MAX ? (int64_t)thread.sampler.interval
                                                                 : UNSHARED_BYTES_MAX;
    int64_t sum = *unshared + change;

    if (thread.owns_shard)
        atomic_store_explicit(unshared, sum, memory_order_relaxed);
    else
        *unshared += change;
    if (sum > -limit && sum < limit)
        return 0;

    sum = atomic_exchange(unshared, 0);
    return atomic_fetch_add(&process->live_bytes, sum) + sum;
}

/* Returns whether the heap is now larger than ever. */
static inline bool change_live_bytes(int64_t change)
{
    int64_t live;

    if (process->n_threads == 1) {
        /* A forked process can free more than it has allocated. */
        live = process->live_bytes + change;
        atomic_store_explicit(&process->live_bytes, live > 0 ? live : 0, memory_order_relaxed);
    } else {
        live = share_live_bytes(change);
    }
    if (live <= process->peak_bytes)
        return false;

    atomic_store_explicit(&process->peak_bytes, live, memory_order_relaxed);
    atomic_store_explicit(&process->has_new_peak, true, memory_order_relaxed);
    return true;
}

static __attribute__((noinline)) void sample(void *block, size_t size, bool is_peak)
{
    bool is_whole = size >= thread.sampler.interval;
    uint64_t weight = byte_sampler_weigh(&thread.sampler, size);

    if (weight == 0)
        return;

    block_set_add(&process->blocks, (uintptr_t)block);
    process->n_live++;
    n_samples++;
    if (!is_peak)
        report_peak();
    send_message(is_whole ? HEAP_WHOLE_BLOCK : HEAP_ALLOCATION, (uintptr_t)block, weight);
    report_peak();
    adapt(weight);
}

static inline void note_allocation(void *block, size_t size)
{
    bool is_peak = change_live_bytes(usable_size(block));

    count(&thread.shard->allocations, 1);
    count(&thread.shard->bytes, size);
    if (!byte_sampler_skips(&thread.sampler, size))
        sample(block, size, is_peak);
    if (is_exiting)
        report_exit();
}

/* Ends a call that has returned BLOCK. COUNTS is the result of enter(). */
static inline void *leave_with(void *block, size_t size, bool counts)
{
    if (counts && block)
        note_allocation(block, size);
    leave();
    return block;
}

/* This must precede the free itself, after which another thread can get the same address. */
static inline void note_free(void *block)
{
    BlockPresence presence = block_set_remove(&process->blocks, (uintptr_t)block);

    change_live_bytes(-usable_size(block));
    count(&thread.shard->frees, 1);
    if (presence == BLOCK_PRESENT)
        process->n_live--;
    if (presence != BLOCK_ABSENT) {
        report_peak();
        send_message(HEAP_FREE, (uintptr_t)block, 0);
    }
    if (is_exiting)
        report_exit();
}

EXPORT void *malloc(size_t size)
{
    bool counts = enter();

    thread.was_called = true;
    return leave_with(next.malloc ? next.malloc(size) : NULL, size, counts);
}

EXPORT void *calloc(size_t n, size_t size)
{
    bool counts = enter();

    return leave_with(next.calloc ? next.calloc(n, size) : NULL, n * size, counts);
}

/* A block that could not be resized counts as freed, and then as allocated again. */
EXPORT void *realloc(void *block, size_t size)
{
    bool counts = enter();

    if (counts && block)
        note_free(block);

    void *resized = next.realloc ? next.realloc(block, size) : NULL;
    if (counts && block && !resized && size > 0)
        note_allocation(block, (size_t)usable_size(block));
    return leave_with(resized, size, counts);
}

EXPORT void free(void *block)
{
    if (!block)
        return;

    if (enter())
        note_free(block);
    next.free(block);
    leave();
}

/* Not every C library has the functions below, and to look for a missing one would disturb
 * dlerror(). So each is looked up at its first call. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        if (!next.name)                                                                            \
            FIND_NEXT(name);                                                                       \
        next.name;                                                                                 \
    })

EXPORT void *memalign(size_t alignment, size_t size)
{
    bool counts = enter();

    return leave_with(NEXT(memalign)(alignment, size), size, counts);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    bool counts = enter();

    return leave_with(NEXT(aligned_alloc)(alignment, size), size, counts);
}

EXPORT void *valloc(size_t size)
{
    bool counts = enter();

    return leave_with(NEXT(valloc)(size), size, counts);
}

EXPORT void *pvalloc(size_t size)
{
    bool counts = enter();

    return leave_with(NEXT(pvalloc)(size), size, counts);
}

EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    bool counts = enter();
    int error = NEXT(posix_memalign)(ret, alignment, size);

    leave_with(error == 0 ? *ret : NULL, size, counts);
    return error;
}

/* The program's own malloc() takes precedence over that of any library. */
static HeapMessageType choose_greeting(void)
{
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;

    thread.was_called = false;
    release(allocate(1));
    if (!thread.was_called)
        return HEAP_OWN_ALLOCATOR;
    return &mallctl || &tc_malloc || &mi_malloc ? HEAP_OWN_NEW : HEAP_HELLO;
}

static __attribute__((constructor)) void say_hello(void)
{
    if (enter())
        send_message(choose_greeting(), 0, 0);
    has_greeted = true;
    leave();
}

/* The destructors of other libraries can still follow, so from here on each call is reported. */
static __attribute__((destructor)) void say_goodbye(void)
{
    is_exiting = true;
    report_exit();
}

/* FUNCTION may be a sanitizer's, which changes the status. */
static _Noreturn void exit_through(void (*const *function)(int), int status)
{
    if (!has_started)
        start();
    report_exit();
    for (;;)
        (*function)(status);
}

/* These three skip the destructors. A caller of the first two may share its parent's memory, and so
 * changes no flag. */
EXPORT void _exit(int status)
{
    exit_through(&next._exit, status);
}

EXPORT void _Exit(int status)
{
    exit_through(&next._Exit, status);
}

EXPORT void quick_exit(int status)
{
    is_exiting = true;
    exit_through(&next.quick_exit, status);
}

/* AddressSanitizer would refuse to start behind a preloaded library. */
EXPORT const char *__asan_default_options(void);
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
