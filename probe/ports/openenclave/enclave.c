/* The trusted side for Open Enclave on SGX. It holds the whole probe, so add no other file. */
#include "../../enclave/self_start.h"

#include <openenclave/enclave.h>
#include <pthread.h>

/* Made from sonde.edl, and declared in a header whose name only the enclave's author knows. */
oe_result_t sonde_host_share_region(uint64_t *address, uint64_t *size, uint64_t *has_clock);

SONDE_LOCAL bool port_ask_host(uint64_t *address, uint64_t *size, uint64_t *has_clock)
{
    return sonde_host_share_region(address, size, has_clock) == OE_OK;
}

SONDE_LOCAL bool port_is_outside(const void *region, size_t size)
{
    return oe_is_outside_enclave(region, size);
}

/* One for each TCS. oe_thread_self() is too, but no installed header declares it. */
SONDE_LOCAL uintptr_t port_thread_identity(void)
{
    return (uintptr_t)pthread_self();
}
