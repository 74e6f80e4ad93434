/* Many quick requests, and two slow ones: number 700 sleeps, and number 300 works. */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))
#define MILLISECOND 1000000L

static volatile unsigned state;

static long processor_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

SEPARATE void parse(void)
{
    state++;
}

SEPARATE void fetch(void)
{
    nanosleep(&(struct timespec){0, 120 * MILLISECOND}, NULL);
    state++;
}

SEPARATE void crunch(void)
{
    for (long start = processor_time(); processor_time() < start + 30 * MILLISECOND;) {
        for (int i = 0; i < 100000; i++)
            state++;
    }
}

SEPARATE int handle(int id)
{
    parse();
    parse();
    if (id == 300)
        crunch();
    if (id == 700)
        fetch();
    state++;
    return 2 * id;
}

int main(int count, char **arguments)
{
    int requests = count > 1 ? atoi(arguments[1]) : 1000;

    for (int id = 0; id < requests; id++)
        state += (unsigned)handle(id);
    return 0;
}
