/*
 * Firmware for QEMU's mps2-an385, with a timer interrupt. It writes trace.bin. Macros choose what
 * else it does:
 *
 *     PROCESS_STACK=ADDRESS   runs application() on a process stack with that top
 *     NAKED                   calls naked functions
 *     HOT_LEAF                makes work() call a short function in its loop
 */
#include <sonde/enclave.h>

#define TRACED __attribute__((noinline))
#define UNTRACED static SONDE_NO_TRACE
#define REGISTER(address) (*(volatile uint32_t *)(address))

#define TIMER_CONTROL REGISTER(0x40001000)
#define TIMER_VALUE REGISTER(0x40001004)
#define TIMER_RELOAD REGISTER(0x40001008)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VECTOR 15

#define MAIN_STACK 0x20300000

enum semihosting {
    SYS_OPEN = 0x01,
    SYS_WRITE = 0x05,
    SYS_EXIT_EXTENDED = 0x20,
    OPEN_TO_WRITE_BYTES = 5,
    APPLICATION_EXIT = 0x20026,
};

static volatile int steps;

UNTRACED uintptr_t ask_host(enum semihosting request, uintptr_t first, uintptr_t second,
                            uintptr_t third)
{
    uintptr_t arguments[] = {first, second, third};
    register uintptr_t result __asm__("r0") = request;
    register uintptr_t *block __asm__("r1") = arguments;

    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

UNTRACED uint64_t read_clock(void)
{
    return ~TIMER_VALUE;
}

TRACED void on_tick(void)
{
    __asm__ volatile("");
}

TRACED void step(void)
{
    for (int i = 0; i < 20; i++)
        steps++;
}

#ifdef NAKED
__attribute__((naked)) int add(int first, int second)
{
    __asm__ volatile("add r0, r0, r1\n bx lr");
}

int twice(int number) __attribute__((used, __naked__));
int twice(int number)
{
    __asm__ volatile("add r0, r0, r0\n bx lr");
}
#endif

TRACED void work(void)
{
#ifdef HOT_LEAF
    for (int i = 0; i < 200; i++)
        step();
#else
    for (int i = 0; i < 50000; i++)
        steps++;
#endif
}

TRACED void application(void)
{
#ifdef NAKED
    if (twice(add(1, 2)) != 6)
        return;
#endif
    for (int i = 0; i < 10; i++)
        work();
}

TRACED void start_system(void)
{
#ifdef PROCESS_STACK
    __asm__ volatile("msr psp, %0\n msr control, %1\n isb\n bl application\n"
                     "movs r0, #0\n msr control, r0\n isb"
                     :
                     : "r"(PROCESS_STACK), "r"(2)
                     : "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
#else
    application();
#endif
    steps++;
}

SONDE_NO_TRACE void reset(void)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static uint64_t buffer[1 << 15];
    static uint64_t parcel[SONDE_ENCLAVE_SMALLEST_COPY];
    static const struct sonde_enclave_port port = {memory, sizeof(memory), NULL, read_clock,
                                                   25000000};

    TIMER_RELOAD = TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = 1;
    sonde_enclave_start(&port, buffer, sizeof(buffer));

    SYSTICK_RELOAD = 24999;
    SYSTICK_CONTROL = 7;
    start_system();
    SYSTICK_CONTROL = 0;
    sonde_enclave_stop();

    uintptr_t file = ask_host(SYS_OPEN, (uintptr_t) "trace.bin", OPEN_TO_WRITE_BYTES, 9);
    for (size_t size; (size = sonde_enclave_copy_out(parcel, sizeof(parcel)));)
        ask_host(SYS_WRITE, file, (uintptr_t)parcel, size);
    ask_host(SYS_EXIT_EXTENDED, APPLICATION_EXIT, 0, 0);
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    (void *)MAIN_STACK, reset, [SYSTICK_VECTOR] = on_tick};
