/* An ordinary program with threads. It does nothing for Gramine's sake, or for sonde's. */
#include "../work.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define THREADS 2
#define ROUNDS 10000

static void *worker(void *argument)
{
    uint32_t *state = argument;

    for (int round = 0; round < ROUNDS; round++)
        *state = seal(*state);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    uint32_t states[THREADS];

    for (unsigned i = 0; i < THREADS; i++) {
        states[i] = 2 * i + 1;
        if (pthread_create(&threads[i], NULL, worker, &states[i]) != 0)
            return EXIT_FAILURE;
    }

    for (unsigned i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("thread %u sealed %08x\n", i, states[i]);
    }
    return EXIT_SUCCESS;
}
