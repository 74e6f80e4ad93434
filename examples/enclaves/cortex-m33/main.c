/*
 * A secure image for the Cortex-M33 of an MPS2 AN505 board. It records into a buffer of its own,
 * timed by SysTick, and copies that out to a file on the host through semihosting.
 */
#include "../work.h"

#include <sonde/enclave.h>

#define ROUNDS 1000
#define CLOCK_HZ 20000000

#define SYSTICK_CONTROL (*(volatile uint32_t *)0xe000e010)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xe000e014)
#define SYSTICK_VALUE (*(volatile uint32_t *)0xe000e018)
#define SYSTICK_RUN_ON_CORE_CLOCK 5
#define SYSTICK_MASK 0xffffff

enum semihosting {
    SYS_OPEN = 0x01,
    SYS_WRITE = 0x05,
    SYS_EXIT_EXTENDED = 0x20,
    OPEN_TO_WRITE_BYTES = 5,
    APPLICATION_EXIT = 0x20026,
};

static SONDE_NO_TRACE uintptr_t ask_host(enum semihosting request, uintptr_t first,
                                         uintptr_t second, uintptr_t third)
{
    uintptr_t arguments[] = {first, second, third};
    register uintptr_t result __asm__("r0") = request;
    register uintptr_t *block __asm__("r1") = arguments;

    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

/* SysTick counts down in 24 bits. This is right if it is called at least once each time round. */
static SONDE_NO_TRACE uint64_t read_clock(void)
{
    static uint64_t ticks;
    static uint32_t last;
    uint32_t now = SYSTICK_VALUE;

    ticks += (last - now) & SYSTICK_MASK;
    last = now;
    return ticks;
}

static SONDE_NO_TRACE void copy_out(uintptr_t file)
{
    static uint64_t parcel[256];

    for (size_t size; (size = sonde_enclave_copy_out(parcel, sizeof(parcel)));)
        ask_host(SYS_WRITE, file, (uintptr_t)parcel, size);
}

static SONDE_NO_TRACE void reset(void)
{
    static const char name[] = "trace.bin";
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static uint64_t buffer[2048];
    static const struct sonde_enclave_port port = {
        .memory = memory,
        .memory_size = sizeof(memory),
        .read_clock = read_clock,
        .clock_hz = CLOCK_HZ,
    };
    uintptr_t file = ask_host(SYS_OPEN, (uintptr_t)name, OPEN_TO_WRITE_BYTES, sizeof(name) - 1);
    uint32_t state = 1;

    SYSTICK_RELOAD = SYSTICK_MASK;
    SYSTICK_CONTROL = SYSTICK_RUN_ON_CORE_CLOCK;
    enum sonde_enclave_result result = sonde_enclave_start(&port, buffer, sizeof(buffer));

    for (int round = 1; round <= ROUNDS; round++) {
        state = seal(state);
        if (round % 50 == 0)
            copy_out(file);
    }
    sonde_enclave_stop();
    copy_out(file);
    ask_host(SYS_EXIT_EXTENDED, APPLICATION_EXIT, state ? result : 1, 0);
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
