/*
 * modules MODE MILLISECONDS LIBRARY...: spends that much processor time under calls that pass
 * through libraries. Each library is this file, built with -DLIBRARY=NAME.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#ifdef LIBRARY

KEPT void LIBRARY(void (*callback)(void))
{
    volatile char frame[FRAME_SIZE] = {0};

    callback();
    frame[1] = frame[0];
}

void (*const entry)(void (*)(void)) = LIBRARY;

#else

typedef void (*passage)(void (*callback)(void));

static long budget;
static passage *passages;

static long milliseconds_used(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEPT void spin(void)
{
    for (long end = milliseconds_used() + budget; milliseconds_used() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

KEPT void go_on(void)
{
    if (*passages)
        (*passages++)(go_on);
    else
        spin();
    NO_TAIL_CALL();
}

/* Far more than a copy of the stack holds. */
KEPT void descend(int depth)
{
    volatile char frame[1024];

    frame[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        spin();
    frame[1] = frame[0];
}

static passage entry_of(void *library)
{
    if (!library)
        exit(1);
    return *(passage *)dlsym(library, "entry");
}

int main(int count, char **words)
{
    static passage all[8];

    budget = count > 2 ? atol(words[2]) : 0;
    if (count > 3 && strcmp(words[1], "deep") == 0) {
        descend(atoi(words[3]));
    } else if (count > 3 && strcmp(words[1], "in-turn") == 0) {
        for (int i = 3; i < count; i++) {
            void *library = dlopen(words[i], RTLD_NOW);
            entry_of(library)(spin);
            dlclose(library);
        }
    } else {
        for (int i = 3; i < count && i < 10; i++)
            all[i - 3] = entry_of(dlopen(words[i], RTLD_NOW));
        passages = all;
        go_on();
    }
    return 0;
}

#endif
