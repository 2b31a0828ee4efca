/* SPDX-License-Identifier: LGPL-2.1-or-later */
// See kinds.h.
#include <coroutine>

#include "kinds.h"

namespace
{
inline void hidden(unsigned long value)
{
    if (value % 8 == 0) /* anonymous namespace */
        rare(value + 1);
    else
        usual(value + 1);
}
} // namespace

template <int N> NOINLINE void instantiated(unsigned long value)
{
    if (value % 8 == 0) /* template */
        rare(value + N);
    else
        usual(value + N);
}

struct First {
    virtual ~First() = default;
};

struct Second {
    virtual void visit(unsigned long value) = 0;
};

struct Both : First, Second {
    NOINLINE explicit Both(unsigned long value)
    {
        if (value % 8 == 0) /* constructor */
            rare(value + 2);
        else
            usual(value + 2);
    }

    NOINLINE void visit(unsigned long value) override
    {
        if (value % 8 == 0) /* thunk */
            rare(value + 3);
        else
            usual(value + 3);
    }
};

struct Idle {
    void operator()(unsigned long value);
};

void Idle::operator()(unsigned long value)
{
    usual(value * 11); /* never runs */
    usual(value * 13);
}

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return { std::coroutine_handle<promise_type>::from_promise(*this) };
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void unhandled_exception()
        {
        }
        void return_void()
        {
        }
    };

    std::coroutine_handle<> handle;
};

NOINLINE static Task coroutine()
{
    for (unsigned long i = 0;; i++) {
        if (i % 8 == 0) /* coroutine */
            rare(i + 4);
        else
            usual(i + 4);
        co_await std::suspend_always{};
    }
}

NOINLINE static void parallel(unsigned long n)
{
    usual(n);
#pragma omp parallel for num_threads(1)
    for (unsigned long i = 0; i < n; i++) {
        if (i % 8 == 0) /* parallel */
            rare(i + 5);
        else
            usual(i + 5);
    }
}

int main()
{
    auto lambda = [](unsigned long value) {
        if (value % 8 == 0) /* lambda */
            rare(value + 6);
        else
            usual(value + 6);
    };
    auto opposite = [](unsigned long value) {
        if (value % 8 != 0)
            rare(value + 7);
        else
            usual(value + 7);
    };
    auto called = [](unsigned long value) NOINLINE {
        if (value % 8 == 0) /* lambda that is called */
            rare(value + 8);
        else
            usual(value + 8);
    };
    Task task = coroutine();

    /* A sample lacks the vector registers from which the constructor stores the vtables. With a
     * virtual call on each new object, the few branch stacks that start there would end early, and
     * outweigh the others. */
    Both visited(1);
    Second *volatile second = &visited;

    for (unsigned long i = 0; i < ROUNDS; i++) {
        Both constructed(i);

        second->visit(i);
        hidden(i);
        instantiated<10>(i);
        instantiated<20>(i);
        lambda(i);
        opposite(i);
        called(i);
        task.handle.resume();
    }
    parallel(ROUNDS * 2UL);
}
