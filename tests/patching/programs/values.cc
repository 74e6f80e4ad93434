// What C++ adds to the calling conventions.
// NOLINTBEGIN(misc-non-private-member-variables-in-classes,performance-unnecessary-value-param)
#include <initializer_list>

#define SEPARATE __attribute__((noinline))

volatile long sink;

enum class Mode : unsigned char {
    quick = 1,
    careful = 200
};

struct Owner {
    long a, b;
    ~Owner()
    {
        sink += a;
    }
};

struct Counter {
    int total;
    SEPARATE int add(const int &step, Mode mode, int a)
    {
        sink += static_cast<int>(mode);
        return total += step + a;
    }
};

SEPARATE void takes_owner(int a, Owner owner, int b)
{
    sink += a + owner.b + b;
}

SEPARATE Owner gives_owner(int a, int b)
{
    return {a, b};
}

template <typename... Types> SEPARATE void packed(Types... a)
{
    for (long each : {static_cast<long>(a)...})
        sink += each;
}

int main()
{
    Counter counter{static_cast<int>(sink)};

    sink += counter.add(40, Mode::careful, 1);
    takes_owner(1, {8, 9}, 2);
    sink += gives_owner(1, 2).b;
    packed(1, 2L);
}
// NOLINTEND(misc-non-private-member-variables-in-classes,performance-unnecessary-value-param)
