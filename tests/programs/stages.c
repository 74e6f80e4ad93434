/* Three stages of CALLS calls each, with a checkpoint before each and one at the end. */
#include "traced.h"

LEAF(first)
LEAF(second)
LEAF(third)

TRACED void stage(void (*leaf)(void), long calls)
{
    checkpoint();
    REPEAT(calls)
        leaf();
    WORK();
}

int main(int count, char **arguments)
{
    long calls = count > 1 ? number(arguments[1]) : 100;

    stage(first, calls);
    stage(second, calls);
    stage(third, calls);
    checkpoint();
    puts("done");
    return 0;
}
