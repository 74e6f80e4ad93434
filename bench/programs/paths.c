/* Nothing but calls, along 131,070 different call paths. */
#include <stdlib.h>

#define DEPTH 16

static void right(int depth);

__attribute__((noinline)) static void left(int depth)
{
    if (depth > 1) {
        left(depth - 1);
        right(depth - 1);
    }
}

__attribute__((noinline)) static void right(int depth)
{
    if (depth > 1) {
        left(depth - 1);
        right(depth - 1);
    }
}

int main(int count, char **arguments)
{
    for (long rounds = strtol(arguments[count - 1], NULL, 10); rounds > 0; rounds--) {
        left(DEPTH);
        right(DEPTH);
    }
    return 0;
}
