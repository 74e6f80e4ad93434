/* A Cortex-M task that SysTick keeps interrupting. With PROCESS_STACK, it runs on that stack. */
#define KEPT __attribute__((noinline, used))

#define SYSTICK ((volatile unsigned *)0xe000e010)
#define SYSTICK_VECTOR 15

static volatile unsigned rounds;

KEPT void serve(void)
{
    for (unsigned i = 0; i < 20000; i++)
        rounds++;
}

KEPT void tick_handler(void)
{
    serve();
    rounds++;
}

KEPT void work(void)
{
    for (unsigned i = 0; i < 1000; i++)
        rounds++;
}

KEPT void task(void)
{
    SYSTICK[1] = 5000;
    SYSTICK[0] = 7;
    for (;;)
        work();
}

KEPT void run(void)
{
#ifdef PROCESS_STACK
    __asm__ volatile("msr psp, %0\nmsr control, %1\nisb" : : "r"(0x20008000), "r"(2));
#endif
    task();
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    (void *)0x20010000, run, [SYSTICK_VECTOR] = tick_handler};
