// Inlined code in each place where a compiler may describe a function.
#include <algorithm>
#include <vector>

namespace outer
{
struct counter {
    volatile int total;

    __attribute__((noinline)) void add_all(const std::vector<int> &values)
    {
        for (int value : values)
            total = total + value;
    }
};
} // namespace outer

int main(int count, char **)
{
    struct local {
        __attribute__((noinline)) static void grow(std::vector<int> &values, int value)
        {
            values.push_back(value);
        }
    };
    auto sort = [](std::vector<int> & values) __attribute__((noinline))
    {
        std::sort(values.begin(), values.end(), [](int a, int b) { return a % 7 < b % 7; });
    };

    std::vector<int> values(count);
    outer::counter counter = {};
    local::grow(values, count);
    sort(values);
    counter.add_all(values);
    return counter.total;
}
