/*
 * An enclave that starts its own recording, before its constructors and so before the body of any
 * ECALL. The SDK keeps other threads out until then. A port's one source file includes this, and
 * defines the three functions below.
 */
#ifndef SONDE_ENCLAVE_SELF_START_H
#define SONDE_ENCLAVE_SELF_START_H

#include "whole.c"

/* Each takes 5 KiB of the enclave. The events of any more are dropped and counted. */
#ifndef SONDE_ENCLAVE_THREADS
#define SONDE_ENCLAVE_THREADS 64
#endif

/* Makes the OCALL sonde_host_share_region(), and returns whether that reached the host. */
SONDE_LOCAL bool port_ask_host(uint64_t *address, uint64_t *size, uint64_t *has_clock);

SONDE_LOCAL bool port_is_outside(const void *region, size_t size);
SONDE_LOCAL uintptr_t port_thread_identity(void);

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

SONDE_LOCAL void start_by_itself(void)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(SONDE_ENCLAVE_THREADS) / sizeof(uint64_t)];
    static struct sonde_enclave_port port;
    uint64_t address = 0;
    uint64_t size = 0;
    uint64_t has_clock = 0;

    if (!port_ask_host(&address, &size, &has_clock) || !address ||
        !port_is_outside((const void *)(uintptr_t)address, (size_t)size))
        return;

    /* A host that lies about this can only crash the enclave, as it could anyway. */
    enclave.may_read_cpu_clock = has_clock;

    port.memory = memory;
    port.memory_size = sizeof(memory);
    port.thread_identity = port_thread_identity;
    sonde_enclave_identify(__ehdr_start);
    sonde_enclave_attach(&port, (void *)(uintptr_t)address, (size_t)size);
}

/* Linkers sort these sections by number, and those of a program's own priorities start at 101. */
static void (*first_constructor)(void)
    __attribute__((used, section(".init_array.00001"))) = start_by_itself;
static void (*last_destructor)(void)
    __attribute__((used, section(".fini_array.00001"))) = sonde_enclave_stop;

#endif
