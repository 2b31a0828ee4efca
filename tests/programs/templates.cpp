/* SPDX-License-Identifier: LGPL-2.1-or-later */
// A few seconds of work for a C++ compiler, with deep stacks in all of its passes.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

template <int N> struct Key {
    int value;
    std::string name;

    bool operator<(const Key &other) const
    {
        return value < other.value;
    }
};

template <int N> int fill(int count)
{
    std::map<Key<N>, std::vector<int>> index;
    std::vector<Key<N>> keys;

    for (int i = 0; i < count; i++) {
        keys.push_back({ i * N % 7, std::to_string(i) });
        index[keys.back()].push_back(i);
    }
    std::sort(keys.begin(), keys.end());
    if constexpr (N > 0)
        return index.size() + keys[0].value + fill<N - 1>(count);
    return 0;
}

int main(int argc, char **argv)
{
    return std::regex_match(argv[1], std::regex(argv[0])) + fill<1>(argc);
}
