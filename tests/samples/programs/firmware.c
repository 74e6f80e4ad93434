/* Runs on bare processors in QEMU: three quarters of its time under one caller, and so on. */
#define KEPT __attribute__((noinline, used))

#ifdef CALLERS_HAVE_FRAMES
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))
#else
#define KEEP_FRAME()
#endif

static volatile unsigned rounds;

KEPT void spin(unsigned count)
{
#ifdef FRAMES
    /* For Thumb, a leaf gets no frame unless it asks. */
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
#endif
    for (volatile unsigned i = 0; i < count; i++)
        continue;
}

KEPT void three_quarters(void)
{
    KEEP_FRAME();
    spin(3000);
    rounds++;
}

KEPT void one_quarter(void)
{
    KEEP_FRAME();
    spin(1000);
    rounds++;
}

KEPT void run(void)
{
    KEEP_FRAME();
    for (;;) {
        three_quarters();
        one_quarter();
    }
}

KEPT void other_processor(void)
{
    for (;;)
        continue;
}

#if defined(__thumb__)
__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20010000,
                                                                                 run};
#elif defined(__aarch64__)
__asm__(".section .vectors, \"ax\"\n.globl start\nstart: mov x0, #0x41000000\nmov sp, x0\nbl run");
#elif defined(__riscv)
__asm__(".section .vectors, \"ax\"\n.globl start\nstart: csrr a0, mhartid\n"
        "li sp, 0x81000000\nbeqz a0, 1f\nli sp, 0x81100000\nj other_processor\n1: call run");
#endif
