/*
 * The enclave probe inside an ordinary process: hosted_enclave shared|copy CLOCK THREADS CALLS.
 * CLOCK is none, ticks or ns. With "copy", the main thread copies out while the others work; with
 * "copy-late", only when the first of two rounds is over.
 */
#include "traced.h"

#include <sonde/enclave.h>
#include <sonde/host.h>

#include <pthread.h>

#define MOST_THREADS 4

static long calls;
static int working;
static uint64_t ticks;

LEAF(leaf)

UNTRACED uintptr_t identity(void)
{
    return (uintptr_t)pthread_self();
}

UNTRACED uint64_t count_reads(void)
{
    return __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
}

UNTRACED void copy_out(void)
{
    static char parcel[SONDE_ENCLAVE_SMALLEST_COPY + 1];

    for (size_t size; (size = sonde_enclave_copy_out(parcel + 1, sizeof(parcel) - 1));) {
        if (sonde_host_append("trace.bin", parcel + 1, size) != 0)
            abort();
    }
}

TRACED void ecall(void)
{
    REPEAT(calls)
        leaf();
    WORK();
}

TRACED void overflows(void)
{
    ecall();
    copy_out();
    sonde_phase_begin("after");
    leaf();
    sonde_phase_end();
}

UNTRACED void *enter_twice(void *argument)
{
    ecall();
    ecall();
    __atomic_sub_fetch(&working, 1, __ATOMIC_RELEASE);
    return argument;
}

UNTRACED void run_threads(int count)
{
    pthread_t threads[2 * MOST_THREADS];

    working = count;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, enter_twice, NULL);
    while (__atomic_load_n(&working, __ATOMIC_ACQUIRE))
        copy_out();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

SONDE_NO_TRACE int main(int count, char **arguments)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1 + MOST_THREADS) / sizeof(uint64_t)];
    static uint64_t buffer[1 << 15];
    struct sonde_enclave_port port = {
        .memory = memory,
        .memory_size = sizeof(memory),
        .thread_identity = identity,
        .read_clock = strcmp(arguments[2], "none") != 0 ? count_reads : NULL,
        .clock_hz = strcmp(arguments[2], "ns") == 0 ? 1000000000 : 0,
        .patience = getenv("PATIENCE") ? (uint32_t)number(getenv("PATIENCE")) : UINT32_MAX - 1,
    };
    size_t size = 0;
    void *region = sonde_host_region(&size);

    enum sonde_enclave_result result = strcmp(arguments[1], "shared") == 0
                                           ? sonde_enclave_attach(&port, region, size)
                                           : sonde_enclave_start(&port, buffer, sizeof(buffer));
    if (getenv("PATIENCE"))
        checkpoint();

    calls = number(arguments[count - 1]);
    if (strcmp(arguments[1], "copy-late") == 0)
        overflows();
    else
        run_threads((int)number(arguments[3]));

    if (getenv("PATIENCE"))
        checkpoint();
    sonde_enclave_stop();
    copy_out();
    return (int)result;
}
