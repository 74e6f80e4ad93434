/* Works and waits under known inlined functions. With no argument it is brief enough to step. */
#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline, used))

static volatile unsigned state;
static volatile unsigned rounds;

INLINE void innermost(void)
{
    for (unsigned i = 0; i < rounds; i++)
        state += i;
}

INLINE void middle(void)
{
    state = 1;
    innermost();
}

APART void leaf(void)
{
    middle();
}

/* Its call returns to the first instruction of follows(). */
INLINE void calls_last(void)
{
    leaf();
}

INLINE void follows(void)
{
    state = 0;
}

APART void host(void)
{
    calls_last();
    follows();
}

#ifdef __thumb__
APART void run(void)
{
    for (rounds = 10000;;)
        host();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20010000,
                                                                                 run};
#else
#include <pthread.h>
#include <unistd.h>

static int ends[2];

INLINE void wakes(void)
{
    state = (unsigned)write(ends[1], "", 1);
}

static void *waker(void *unused)
{
    for (int i = 0; i < 5; i++) {
        usleep(20000);
        wakes();
    }
    return unused;
}

INLINE void waits(void)
{
    state = (unsigned)read(ends[0], &(char){0}, 1);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    if (count > 1 && *arguments[1] == 'w') {
        if (pipe(ends) || pthread_create(&thread, NULL, waker, NULL))
            return 1;
        for (int i = 0; i < 5; i++)
            waits();
        return pthread_join(thread, NULL);
    }

    rounds = count > 1 ? 20000000 : 20;
    for (int i = 0; i < 5; i++)
        host();
    return 0;
}
#endif
