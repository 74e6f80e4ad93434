/*
 * A library that stands in for an SGX enclave, with the SDK's part of it. It is linked with the
 * real port. LEAF_NAME tells its builds apart.
 */
#include "traced.h"

#include <pthread.h>
#include <stdint.h>

#ifndef LEAF_NAME
#define LEAF_NAME leaf
#endif

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void stand_in_ocall(uint64_t *address, uint64_t *size, uint64_t *has_clock);

SONDE_NO_TRACE int sonde_host_share_region(uint64_t *address, uint64_t *size, uint64_t *has_clock)
{
    stand_in_ocall(address, size, has_clock);
    return 0;
}

SONDE_NO_TRACE int sgx_is_outside_enclave(const void *start, size_t size)
{
    return start && size && !getenv("ALL_IS_INSIDE");
}

SONDE_NO_TRACE uintptr_t sgx_thread_self(void)
{
    return (uintptr_t)pthread_self();
}

LEAF(LEAF_NAME)

__attribute__((constructor(101))) TRACED void constructor(void)
{
    WORK();
}

__attribute__((destructor(101))) TRACED void destructor(void)
{
    WORK();
}

EXPORTED void ecall(long calls)
{
    REPEAT(calls)
        LEAF_NAME();
    WORK();
}
