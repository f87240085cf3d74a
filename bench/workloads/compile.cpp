// Something for a compiler to work on for several seconds: much of the standard library,
// instantiated for several types.
#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>

#ifndef KINDS
#define KINDS 2
#endif

template <int Kind> struct Record {
    std::string name;
    std::variant<int, double, std::string> value;
    bool operator<(const Record &other) const {
        return std::tie(name, value) < std::tie(other.name, other.value);
    }
};

template <int Kind> std::string digest(const std::vector<std::string> &words) {
    std::deque<Record<Kind>> records;
    std::map<std::string, std::list<Record<Kind>>> groups;
    std::unordered_map<std::string, std::shared_ptr<Record<Kind>>> latest;
    for (const auto &word : words) {
        records.push_back({word, static_cast<int>(word.size()) * Kind});
        groups[word.substr(0, 1)].push_back(records.back());
        latest[word] = std::make_shared<Record<Kind>>(records.back());
    }
    std::shuffle(records.begin(), records.end(), std::mt19937(Kind));
    std::stable_sort(records.begin(), records.end());
    std::set<Record<Kind>> distinct(records.begin(), records.end());
    std::ostringstream out;
    for (const auto &record : distinct)
        std::visit([&](const auto &value) { out << record.name << value; }, record.value);
    if constexpr (Kind > 1)
        out << std::async(digest<Kind - 1>, words).get();
    return out.str();
}

int main(int argc, char **argv) {
    std::vector<std::string> words(argv, argv + argc);
    std::cout << std::regex_replace(digest<KINDS>(words), std::regex("[0-9]+"), "#") << '\n';
}
