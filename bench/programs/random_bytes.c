/* Asks for this many random bytes, over and over: the work is in proportion to the argument. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLS 200

int main(int count, char **arguments)
{
    static char bytes[1 << 16];
    long size = count > 1 ? strtol(arguments[1], NULL, 10) : 0;

    for (int i = 0; i < CALLS; i++) {
        if (size > (long)sizeof(bytes) || syscall(SYS_getrandom, bytes, size, 0) != size)
            return 1;
    }
    return 0;
}
