/*
 * Short functions that are called millions of times, and long ones that are called a few. There are
 * more events than a buffer holds, so the recorder has switched the short ones before the end.
 */
#include "traced.h"

#include <pthread.h>
#include <stdbool.h>

#define ROUNDS 20
#define STEPS 100000

#define SPIN(turns)                      \
    for (long i = 0; i < (turns); i++) { \
        WORK();                          \
    }

TRACED void mix(void)
{
    SPIN(100);
}

TRACED void flush(void)
{
    SPIN(2000000);
}

TRACED void step(bool flushes)
{
    mix();
    if (flushes)
        flush();
    WORK();
}

TRACED void serve(void)
{
    REPEAT(STEPS)
        step(!repeated);
    flush();
    WORK();
}

TRACED void nap(void)
{
    usleep(100000);
    WORK();
}

TRACED void *assist(void *unused)
{
    pthread_setname_np(pthread_self(), "assistant");
    REPEAT(ROUNDS *STEPS / 2)
        mix();
    return unused;
}

int main(void)
{
    pthread_t thread;

    sonde_phase_begin("serving");
    REPEAT(ROUNDS)
        serve();
    sonde_phase_end();

    sonde_phase_begin("resting");
    pthread_create(&thread, NULL, assist, NULL);
    pthread_join(thread, NULL);
    nap();
    sonde_phase_end();
    return 0;
}
