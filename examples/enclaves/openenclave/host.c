/*
 * host ROUNDS THREADS IMAGE...: loads each image, and has that many threads seal in each. It does
 * nothing for sonde's sake.
 */
#include "vault_u.h"

#include <openenclave/host.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_ENCLAVES 8
#define MOST_THREADS 8

#ifdef ON_HARDWARE
#define FLAGS OE_ENCLAVE_FLAG_DEBUG
#else
#define FLAGS (OE_ENCLAVE_FLAG_DEBUG | OE_ENCLAVE_FLAG_SIMULATE)
#endif

static oe_enclave_t *enclaves[MOST_ENCLAVES];
static int enclave_count;
static uint32_t rounds;

static void check(oe_result_t result, const char *what)
{
    if (result != OE_OK) {
        fprintf(stderr, "%s: %s\n", what, oe_result_str(result));
        exit(EXIT_FAILURE);
    }
}

void ocall_store(uint32_t sealed)
{
    printf("sealed %08x\n", sealed);
}

static void *visit_each(void *unused)
{
    uint32_t sealed;

    for (int i = 0; i < enclave_count; i++)
        check(ecall_seal(enclaves[i], &sealed, rounds), "ecall_seal");
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];
    int thread_count = count > 3 ? atoi(arguments[2]) : 0;
    enclave_count = count - 3;
    if (thread_count < 1 || thread_count > MOST_THREADS || enclave_count > MOST_ENCLAVES) {
        fprintf(stderr, "usage: host ROUNDS THREADS IMAGE..., with at most 8 of either\n");
        return 2;
    }

    rounds = (uint32_t)atoi(arguments[1]);
    for (int i = 0; i < enclave_count; i++)
        check(oe_create_vault_enclave(arguments[3 + i], OE_ENCLAVE_TYPE_SGX, FLAGS, NULL, 0,
                                      &enclaves[i]),
              arguments[3 + i]);

    for (int i = 0; i < thread_count; i++) {
        if (pthread_create(&threads[i], NULL, visit_each, NULL) != 0)
            return EXIT_FAILURE;
    }
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);

    for (int i = 0; i < enclave_count; i++)
        check(oe_terminate_enclave(enclaves[i]), arguments[3 + i]);
    return EXIT_SUCCESS;
}
