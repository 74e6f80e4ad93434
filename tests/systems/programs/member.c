/* member CALLS MILLISECONDS: for each byte of input, makes that many calls and works that long. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long milliseconds_used(void)
{
    return clock() / (CLOCKS_PER_SEC / 1000);
}

__attribute__((noinline)) void spin(long milliseconds)
{
    for (long end = milliseconds_used() + milliseconds; milliseconds_used() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

/* It writes a line when it has started, and another after each round. */
int main(int count, char **words)
{
    char byte;
    if (count != 3)
        return 2;

    while (write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1) {
        for (long i = atol(words[1]); i > 0; i--)
            getsid(0);
        spin(atol(words[2]));
    }
    return 0;
}
