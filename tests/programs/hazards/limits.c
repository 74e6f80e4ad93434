/* Limits that the probe's own mappings and descriptors would count against. */
#include "hazard.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define MEBIBYTE (1L << 20)
#define NOBODY 65534

static pthread_barrier_t all_started;

UNTRACED void limit(int resource, long amount)
{
    insist(setrlimit(resource, &(struct rlimit){(rlim_t)amount, (rlim_t)amount}) == 0, "setrlimit");
}

TRACED void *meet(void *argument)
{
    leaf();
    pthread_barrier_wait(&all_started);
    return argument;
}

/* Root may lock any amount. */
TRACED void locked_memory(void)
{
    leaves(100000);
    limit(RLIMIT_MEMLOCK, 8 * MEBIBYTE);
    insist(geteuid() != 0 || setuid(NOBODY) == 0, "setuid");
    insist(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall");

    pthread_barrier_init(&all_started, NULL, 24);
    run_threads(24, meet);
}

TRACED void address_space(void)
{
    limit(RLIMIT_AS, 96 * MEBIBYTE);
    pthread_barrier_init(&all_started, NULL, 200);
    run_threads(200, meet);
    insist(mmap(NULL, 32 * MEBIBYTE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
           "mmap");
}

TRACED void after_exec(void)
{
    leaves(100000);
}

TRACED void little_address_space(void)
{
    limit(RLIMIT_AS, 8 * MEBIBYTE);
    execl("/proc/self/exe", "app", "after_exec", NULL);
}

TRACED void no_descriptors(void)
{
    printf("%d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    limit(RLIMIT_NOFILE, 0);
    pthread_barrier_init(&all_started, NULL, 300);
    run_threads(300, meet);
}

PLAY(SCENE(locked_memory), SCENE(address_space), SCENE(little_address_space), SCENE(after_exec),
     SCENE(no_descriptors))
