/* SPDX-License-Identifier: LGPL-2.1-or-later */
// Spends its time in functions that have no linkage: a static one, and two lambdas.
#ifndef ATTRIBUTES
#define ATTRIBUTES __attribute__((always_inline))
#endif

static volatile long sum;

namespace app
{
ATTRIBUTES static inline void crunch(long n)
{
    for (long i = 0; i < n; i++)
        sum += i; /* in crunch */
}
} // namespace app

template <class F> __attribute__((noinline)) static void run(F function, long n)
{
    for (long i = 0; i < n; i++)
        function(i);
}

int main(int argc, char **argv)
{
    app::crunch(200000000L * argc);
    run([](long i) { sum += i; }, 200000000L * argc); /* first lambda */
    run([](long i) { sum ^= i; }, 200000000L * argc);
    return 0;
}
