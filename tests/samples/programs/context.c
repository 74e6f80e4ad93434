/* Spends a fifth of a second of processor time on a stack that makecontext() set up. */
#include <time.h>
#include <ucontext.h>

static char stack[1 << 16];

static __attribute__((noinline)) void spin(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static void in_context(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        spin();
}

int main(void)
{
    ucontext_t outer;
    ucontext_t inner;

    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inner.uc_link = &outer;
#ifdef __x86_64__
    inner.uc_mcontext.gregs[10] = 0; /* rbp, which would lead back to main()'s callers */
#endif
    makecontext(&inner, in_context, 0);
    return swapcontext(&outer, &inner);
}
