/* The trusted side for the Intel SGX SDK. It holds the whole probe, so add no other file. */
#include "../../enclave/self_start.h"

#include <sgx_error.h>
#include <sgx_thread.h>
#include <sgx_trts.h>

/* Made from sonde.edl, and declared in a header whose name only the enclave's author knows. */
sgx_status_t sonde_host_share_region(uint64_t *address, uint64_t *size, uint64_t *has_clock);

SONDE_LOCAL bool port_ask_host(uint64_t *address, uint64_t *size, uint64_t *has_clock)
{
    return sonde_host_share_region(address, size, has_clock) == SGX_SUCCESS;
}

SONDE_LOCAL bool port_is_outside(const void *region, size_t size)
{
    return sgx_is_outside_enclave(region, size);
}

/* One for each TCS, whichever of the host's threads has entered by it. */
SONDE_LOCAL uintptr_t port_thread_identity(void)
{
    return sgx_thread_self();
}
