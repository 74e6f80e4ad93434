/* The enclave. It does nothing for sonde's sake, and builds with either SDK. */
#include "../work.h"

#include "vault_t.h"

static volatile uint32_t seed; /* or clang would run the constructor as it compiles */

__attribute__((constructor)) static void choose_seed(void)
{
    seed = 1;
}

uint32_t ecall_seal(uint32_t rounds)
{
    uint32_t state = seed;

    while (rounds--)
        state = seal(state);
    ocall_store(state);
    return state;
}
