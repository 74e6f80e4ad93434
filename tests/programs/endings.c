/* Recurses DEPTH deep, calls leaf 12,345 times there, and ends in the way that HOW names. */
#include "traced.h"

#include <signal.h>

LEAF(leaf)
LEAF(last_words)

TRACED void bottom(const char *how)
{
    REPEAT(12345)
        leaf();
    if (strcmp(how, "exit") == 0)
        exit(3);
    if (strcmp(how, "crash") == 0)
        *(volatile int *)number("0") = 0;
    if (strcmp(how, "kill") == 0)
        kill(getpid(), SIGKILL);
    WORK();
}

TRACED void descend(long depth, const char *how)
{
    if (depth > 1)
        descend(depth - 1, how);
    else
        bottom(how);
    WORK();
}

int main(int count, char **arguments)
{
    descend(number(arguments[1]), arguments[count - 1]);
    last_words();
    return 0;
}
