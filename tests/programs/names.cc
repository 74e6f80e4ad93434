/* Names that need demangling. */
#include "traced.h"

namespace shapes
{
template <typename T> struct Box {
    TRACED T area(T side) const
    {
        WORK();
        return side * side;
    }
};
} // namespace shapes

int main(int count, char **)
{
    return shapes::Box<int>().area(count) - 1;
}
