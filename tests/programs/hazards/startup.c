/* Probes that run before main: during relocation, before the C library is ready, and after exit. */
#include "hazard.h"

static int early_calls;

TRACED int add_two(int number)
{
    return number + 2;
}

/* musl has neither ifuncs nor .preinit_array. */
#ifdef __GLIBC__

TRACED void *choose(void)
{
    return (void *)add_two;
}

int operation(int number) __attribute__((ifunc("choose")));

#define EARLIEST ".preinit_array"
#else
#define operation add_two
#define EARLIEST ".init_array"
#endif

/* With these gone, glibc allocates for any other key's value. */
TRACED void early(void)
{
    pthread_key_t key;

    REPEAT(40)
        pthread_key_create(&key, NULL);
    early_calls++;
    leaf();
}

__attribute__((section(EARLIEST), used)) static void (*const run_early)(void) = early;

__attribute__((destructor)) TRACED void late(void)
{
    leaf();
    say("late\n");
}

TRACED void *one_leaf(void *argument)
{
    leaf();
    return argument;
}

TRACED void resolvers(void)
{
    insist(operation(1) == 3 && early_calls == 1, "startup");
}

TRACED void few_keys_left(void)
{
    REPEAT(500)
        run_threads(1, one_leaf);
}

PLAY(SCENE(resolvers), SCENE(few_keys_left))
