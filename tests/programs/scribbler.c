/* A traced program that overwrites its own region, in the style that its argument names. */
#include "scribble.h"

#include <sonde/host.h>

LEAF(leaf)

int main(int count, char **arguments)
{
    size_t size;
    volatile uint64_t *region = sonde_host_region(&size);
    uint64_t state = 1;

    for (int round = 0; round < 100; round++) {
        REPEAT(1000)
            leaf();
        scribble(region, size / sizeof(uint64_t), (int)number(arguments[count - 1]), 1, &state);
        usleep(1000);
    }
    puts("done");
    return 0;
}
