/* main calls outer N times (3 by default), which calls leaf once, and inner twice. */
#include "traced.h"

LEAF(leaf)

TRACED void inner(void)
{
    REPEAT(5)
        leaf();
    WORK();
}

TRACED void outer(void)
{
    leaf();
    inner();
    inner();
    WORK();
}

int main(int count, char **arguments)
{
    long rounds = count > 1 ? number(arguments[1]) : 3;

    REPEAT(rounds)
        outer();
    puts("done");
    return count > 2 ? (int)number(arguments[2]) : 0;
}
