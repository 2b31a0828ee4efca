/* SPDX-License-Identifier: LGPL-2.1-or-later */
// A few seconds in much inlined code, with tens of megabytes of debug info.
#include <algorithm>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>

template <int N> struct Word {
    std::string text;

    bool operator<(const Word &other) const
    {
        return text < other.text;
    }
};

template <int N> __attribute__((noinline)) size_t count(std::mt19937 &random)
{
    std::regex pattern("[0-4]+(5|6)*" + std::to_string(N % 10));
    std::unordered_map<std::string, std::vector<Word<N>>> by_start;
    std::map<Word<N>, size_t> seen;
    std::vector<Word<N>> words;

    for (int i = 0; i < 40000; i++) {
        std::ostringstream out;
        out << random() % 100000;
        words.push_back({ out.str() });
    }
    std::stable_sort(words.begin(), words.end());
    for (const auto &word : words) {
        seen[word] += std::regex_search(word.text, pattern);
        by_start[word.text.substr(0, 3)].push_back(word);
    }
    if constexpr (N > 0)
        return seen.size() + by_start.size() + count<N - 1>(random);
    return 0;
}

int main()
{
    std::mt19937 random(1);

    return count<100>(random) == 0;
}
