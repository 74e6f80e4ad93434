/* WAVES of THREADS at once, each of which calls leaf CALLS times. */
#include "traced.h"

#include <pthread.h>

static long calls;
static pthread_key_t key;
static pthread_barrier_t all_started;

LEAF(leaf)

TRACED void destructor(void *value)
{
    (void)value;
    WORK();
}

TRACED void *worker(void *argument)
{
    pthread_setname_np(pthread_self(), "worker");
    pthread_setspecific(key, &key);
    pthread_barrier_wait(&all_started);
    REPEAT(calls)
        leaf();
    return argument;
}

int main(int count, char **arguments)
{
    static pthread_t threads[1000];
    long waves = number(arguments[1]);
    long width = number(arguments[2]);

    calls = count > 3 ? number(arguments[3]) : 1;
    pthread_key_create(&key, destructor);
    pthread_barrier_init(&all_started, NULL, (unsigned)width);
    REPEAT(waves) {
        for (long i = 0; i < width; i++)
            pthread_create(&threads[i], NULL, worker, NULL);
        for (long i = 0; i < width; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
