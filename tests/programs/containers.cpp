// Templates, lambdas and a local class, for deep inline chains with mangled names.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shop {
struct Shape {
    virtual ~Shape() = default;
    virtual int area(int scale) const = 0;
};

__attribute__((noinline)) Shape *make_square() {
    struct Square : Shape {
        int area(int scale) const override {
            return std::max(scale, 3) * scale;
        }
    };
    return new Square;
}

template <typename Key> __attribute__((noinline)) int tally(std::vector<Key> &keys) {
    std::sort(keys.begin(), keys.end(), [](const Key &a, const Key &b) { return b < a; });
    std::map<Key, int> counts;
    std::function<void(const Key &)> count = [&](const Key &key) { counts[key]++; };
    std::for_each(keys.begin(), keys.end(), count);
    return static_cast<int>(counts.size());
}
} // namespace shop

int main(int argc, char **argv) {
    std::vector<std::string> words(argv, argv + argc);
    return shop::make_square()->area(shop::tally(words));
}
