/* Every kind of symbol that firmware has. It is never run. */
#include "board.h"

volatile uint32_t sink;

__asm__(".syntax unified\n"
        ".section .text.assembly, \"ax\"\n"
        ".global untyped, unsized, table, last_in_section\n"
        "untyped:     nop\n"
        "inner_loop:  nop\n bl local_helper\n bx lr\n"
        "local_helper: nop\n"
        "helper_loop: nop\n bx lr\n"
        ".thumb_func\n"
        "unsized:     nop\n"
        "unsized_loop: nop\n bx lr\n .align 2\n"
        "table:       .word 1, 2\n"
        ".section .extra, \"ax\"\n"
        "last_in_section: nop\n bx lr\n"
        ".data\n"
        ".global among_data\n"
        "among_data:  nop\n bx lr\n .align 2\n"
        ".text\n");

static inline void innermost(void)
{
    __asm__ volatile(".global in_innermost\nin_innermost: nop");
}

static inline void middle(void)
{
    sink = 1;
    innermost();
}

IN_RAM void in_ram(void)
{
    sink = 2;
}

NOINLINE void real_name(void)
{
    sink = 3;
}

void weak_alias(void) __attribute__((weak, alias("real_name")));
void __reserved_alias(void) __attribute__((alias("real_name")));

int main(void)
{
    middle();
    return 0;
}
