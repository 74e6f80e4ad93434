/* Runs a driver's workload in one thread, or in two at once. */
#include "workload.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *run_beside(void *rounds)
{
    workload(*(int *)rounds);
    return NULL;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fprintf(stderr, "usage: %s ROUNDS 1|2\n", arguments[0]);
        return EXIT_FAILURE;
    }

    int rounds = (int)strtol(arguments[1], NULL, 10);
    int has_second = arguments[2][0] == '2';
    pthread_t second;
    if (has_second && pthread_create(&second, NULL, run_beside, &rounds) != 0)
        return EXIT_FAILURE;

    workload(rounds);
    if (has_second)
        pthread_join(second, NULL);
    return EXIT_SUCCESS;
}
