/* SPDX-License-Identifier: LGPL-2.1-or-later */
// All of its time is in a lambda that gets inlined.
static volatile unsigned long sink;

int main(int argc, char **)
{
    auto churn = [argc](unsigned long rounds) {
        for (unsigned long i = 1; i < rounds; i++)
            sink = i / (sink | 3) + argc;
    };

    churn(30000000);
    return 0;
}
