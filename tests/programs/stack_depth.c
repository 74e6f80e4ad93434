/* Prints how many bytes of stack the enclave probe takes, from starting to copying out. */
#include "traced.h"

#include <sonde/enclave.h>

#include <ucontext.h>

#define PAINT 0x5a

static char stack[1 << 14];
static uint64_t ticks;

LEAF(leaf)

UNTRACED uint64_t count_reads(void)
{
    return ++ticks;
}

UNTRACED void use_probe(void)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static uint64_t buffer[1 << 10];
    static char parcel[SONDE_ENCLAVE_SMALLEST_COPY];
    static const struct sonde_enclave_port port = {memory, sizeof(memory), NULL, count_reads};

    if (sonde_enclave_start(&port, buffer, sizeof(buffer)) != SONDE_ENCLAVE_OK)
        abort();
    sonde_mark("begins");
    REPEAT(2000)
        leaf();
    while (sonde_enclave_copy_out(parcel, sizeof(parcel)))
        continue;
    leaf();
    sonde_enclave_stop();
}

SONDE_NO_TRACE int main(void)
{
    ucontext_t home;
    ucontext_t context;
    size_t untouched = 0;

    memset(stack, PAINT, sizeof(stack));
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    context.uc_link = &home;
    makecontext(&context, use_probe, 0);
    swapcontext(&home, &context);

    while (stack[untouched] == PAINT)
        untouched++;
    printf("%zu\n", sizeof(stack) - untouched);
    return 0;
}
