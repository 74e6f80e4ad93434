/*
 * host ROUNDS THREADS IMAGE...: loads each image, and has that many threads seal in each. It does
 * nothing for sonde's sake.
 */
#include "vault_u.h"

#include <pthread.h>
#include <sgx_urts.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_ENCLAVES 8
#define MOST_THREADS 8

static sgx_enclave_id_t enclaves[MOST_ENCLAVES];
static int enclave_count;
static uint32_t rounds;

static void check(sgx_status_t status, const char *what)
{
    if (status != SGX_SUCCESS) {
        fprintf(stderr, "%s: SGX error %#x\n", what, status);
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
        check(sgx_create_enclave(arguments[3 + i], 1, NULL, NULL, &enclaves[i], NULL),
              arguments[3 + i]);

    for (int i = 0; i < thread_count; i++) {
        if (pthread_create(&threads[i], NULL, visit_each, NULL) != 0)
            return EXIT_FAILURE;
    }
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);

    for (int i = 0; i < enclave_count; i++)
        check(sgx_destroy_enclave(enclaves[i]), arguments[3 + i]);
    return EXIT_SUCCESS;
}
