// Inlined code in each place where a compiler may describe a function.
#include <algorithm>
#include <vector>

namespace outer
{
struct counter {
    __attribute__((noinline)) static int add_all(const std::vector<int> &values)
    {
        volatile int total = 0;
        for (int value : values)
            total = total + value;
        return total;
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
    local::grow(values, count);
    sort(values);
    return outer::counter::add_all(values);
}
