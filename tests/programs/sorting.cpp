/* SPDX-License-Identifier: LGPL-2.1-or-later */
// Spends its time deep in inlined templates.
#include <algorithm>
#include <map>
#include <random>
#include <vector>

int main()
{
    std::mt19937 random(1);
    std::map<unsigned, unsigned> seen;
    std::vector<unsigned> values(50000);

    for (int round = 0; round < 60; round++) {
        std::generate(values.begin(), values.end(), [&] { return random() % 5000; });
        std::sort(values.begin(), values.end(), [](unsigned a, unsigned b) { return a > b; });
        for (unsigned value : values)
            seen[value]++;
    }
    return seen.empty();
}
