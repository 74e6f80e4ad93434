/* crowd threads|processes COUNT: each calls leaf 100 times, meets all the others, and does so
 * again. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS 100
#define STACK_SIZE 65536

static pthread_barrier_t *meeting;

__attribute__((noinline)) void leaf(void)
{
    __asm__ volatile("" ::: "memory");
}

static void *take_part(void *argument)
{
    for (int call = 0; call < 2 * CALLS; call++) {
        if (call == CALLS)
            pthread_barrier_wait(meeting);
        leaf();
    }
    return argument;
}

static void run_threads(unsigned count)
{
    pthread_t *threads = calloc(count, sizeof(*threads));
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (unsigned i = 0; i < count; i++) {
        if (pthread_create(&threads[i], &attributes, take_part, NULL) != 0)
            exit(EXIT_FAILURE);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_processes(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(take_part(NULL) != NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

int main(int count, char **arguments)
{
    unsigned size = (unsigned)strtoul(arguments[count - 1], NULL, 10);
    pthread_barrierattr_t attributes;

    meeting =
        mmap(NULL, sizeof(*meeting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(meeting, &attributes, size);

    if (strcmp(arguments[1], "threads") == 0)
        run_threads(size);
    else
        run_processes(size);
    return 0;
}
