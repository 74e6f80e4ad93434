/* For QEMU's mps2-an386. SysTick interrupts the work. With TASKS, PendSV switches between two. */
#include "work.h"

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define INTERRUPT_CONTROL REGISTER(0xe000ed04)
#define PEND_SV (1U << 28)

#define STACK_WORDS 2048

static volatile unsigned ticks;
static volatile unsigned finished;
static uint32_t stacks[2][STACK_WORDS] __attribute__((aligned(8)));
static uint32_t *saved[3];
static unsigned running = 2;

KEPT static void count_tick(void)
{
    ticks++;
}

KEPT static void on_tick(void)
{
    count_tick();
#ifdef TASKS
    INTERRUPT_CONTROL = PEND_SV;
#endif
    sink = 0;
}

KEPT static void on_call(void)
{
    sink = 1;
}

KEPT static uint32_t *next_task(uint32_t *stack)
{
    saved[running] = stack;
    running = !running;
    return saved[running];
}

__attribute__((naked)) static void on_switch(void)
{
    __asm__("mrs r0, psp; stmdb r0!, {r4-r11}; bl next_task; ldmia r0!, {r4-r11}; msr psp, r0;"
            "mvn lr, #2; bx lr");
}

/* By semihosting. */
KEPT static void finish(void)
{
    __asm__ volatile("movs r0, #0x18; movw r1, #0x26; movt r1, #2; bkpt 0xab");
}

KEPT static void spin(void)
{
    for (unsigned i = 0; i < 50; i++)
        sink = i;
}

KEPT static void first_task(void)
{
    for (;;) {
        work(300);
        if (++finished == 3)
            finish();
    }
}

KEPT static void second_task(void)
{
    for (;;)
        spin();
}

KEPT static void prepare(unsigned task, void (*start)(void))
{
    saved[task] = &stacks[task][STACK_WORDS - 16];
    saved[task][14] = (uintptr_t)start & ~1U;
    saved[task][15] = 1U << 24;
}

KEPT void reset(void)
{
    prepare(0, first_task);
    prepare(1, second_task);
    __asm__ volatile("msr psp, %0; svc 0" : : "r"(0x20300000));
    SYSTICK_RELOAD = 12;
    SYSTICK_CONTROL = 7;
#ifdef TASKS
    while (!finished) {
    }
#endif
    first_task();
    sink = 0;
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20200000, reset, [11] = on_call, [14] = on_switch, [15] = on_tick,
};
