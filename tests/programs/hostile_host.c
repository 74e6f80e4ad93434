/*
 * An enclave whose host overwrites the region all the while. The region lies between guard pages,
 * and the host offers the address of the enclave's secret wherever an address or index might go.
 */
#include "../../probe/core/layout.h"
#include "scribble.h"

#include <sonde/enclave.h>

#include <assert.h>
#include <pthread.h>
#include <sys/mman.h>

#define GUARD_SIZE (1UL << 32)
#define STYLES 4

static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
static uint64_t secret[512];
static struct sonde_enclave_port port = {memory, sizeof(memory), .enclave = secret,
                                         .enclave_size = sizeof(secret), .patience = 20};

static volatile uint64_t *region;
static size_t size;
static int style;
static long sweeps;
static bool is_over;

TRACED long fibonacci(long n)
{
    sonde_mark(n == 9 ? "nine" : NULL);
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

TRACED uintptr_t traced_identity(void)
{
    return 0;
}

UNTRACED void *be_hostile(void *state)
{
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
        scribble(region, size / sizeof(uint64_t), style, (uintptr_t)secret, state);
        __atomic_add_fetch(&sweeps, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

UNTRACED void offer_region(void)
{
    struct sonde_region header = {SONDE_REGION_MAGIC, SONDE_REGION_VERSION, size};
    memcpy((void *)region, &header, sizeof(header));
}

UNTRACED void refuse_bad_offers(void)
{
    struct sonde_enclave_port traced = port;
    char *start = (char *)region;

    offer_region();
    traced.thread_identity = traced_identity;
    assert(sonde_enclave_attach(&traced, start, size) == SONDE_ENCLAVE_TRACED_PORT);
    assert(sonde_enclave_attach(&port, start, size - 8) != SONDE_ENCLAVE_OK);
    assert(sonde_enclave_attach(&port, start + 4, size) == SONDE_ENCLAVE_BAD_REGION);
    assert(sonde_enclave_attach(&port, start, 64) == SONDE_ENCLAVE_BAD_REGION);
    assert(sonde_enclave_attach(&port, start, -(size_t)8) == SONDE_ENCLAVE_BAD_REGION);
    assert(sonde_enclave_attach(&port, &secret[511], size) == SONDE_ENCLAVE_BAD_REGION);
    assert(sonde_enclave_attach(&port, (void *)((uintptr_t)memory - 8), size) ==
           SONDE_ENCLAVE_BAD_REGION);
}

SONDE_NO_TRACE int main(int count, char **arguments)
{
    char *reserve =
        mmap(NULL, 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint64_t state = 1;
    long attached = 0;

    size = (size_t)number(arguments[count - 1]);
    region = (void *)(reserve + GUARD_SIZE);
    mprotect((void *)region, size, PROT_READ | PROT_WRITE);
    refuse_bad_offers();

    for (int round = 0; round < 40; round++) {
        pthread_t host;

        offer_region();
        style = round % STYLES;
        sweeps = 0;
        is_over = false;
        if (round % 8 < STYLES)
            attached += sonde_enclave_attach(&port, (void *)region, size) == SONDE_ENCLAVE_OK;
        pthread_create(&host, NULL, be_hostile, &state);
        attached += sonde_enclave_attach(&port, (void *)region, size) == SONDE_ENCLAVE_OK;

        do {
            assert(fibonacci(18) == 2584);
        } while (__atomic_load_n(&sweeps, __ATOMIC_RELAXED) < 20);
        sonde_enclave_stop();
        __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
        pthread_join(host, NULL);
    }

    for (size_t i = 0; i < sizeof(secret) / sizeof(*secret); i++)
        assert(!secret[i]);
    printf("%ld\n", attached);
    return 0;
}
