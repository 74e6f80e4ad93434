/*
 * For QEMU's virt machines, and a multiboot PC. A load in the middle of a block faults, and its
 * handler skips it. On RISC-V each processor does the work, the second one twice.
 */
#include "work.h"

#define FUNCTION(name, body)                                                           \
    ".globl " #name "\n.type " #name ", %function\n" #name ":\n" body "\n.size " #name \
    ", . - " #name "\n"

void touch(void);
void finish(void);
void halt(void);

#if defined(__riscv)
#define START                                                                \
    "csrr a0, mhartid; addi sp, a0, 0x402; slli sp, sp, 21; la t0, handler;" \
    "csrw mtvec, t0; call run"
#define TOUCH "li t0, 1; .option norvc; lw t0, 0(zero); .option rvc; li t0, 2; li t0, 3; ret"
#define HANDLER "csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret"
#define FINISH "li t0, 0x100000; li t1, 0x5555; sw t1, 0(t0); j halt"
#define HALT "wfi; j halt"
#define VECTORS ".balign 4"
#elif defined(__aarch64__)
#define START                                                                    \
    "mov x0, 0x40200000; mov sp, x0; adr x0, handler - 0x200; msr vbar_el1, x0;" \
    "mov x0, 0; bl run"
#define TOUCH "mov x1, 1; ldxr x0, [x1]; mov x1, 2; mov x1, 3; ret"
#define HANDLER "mrs x1, elr_el1; add x1, x1, 4; msr elr_el1, x1; eret"
#define FINISH "mov x0, 8; movk x0, 0x8400, lsl 16; hvc 0; b halt"
#define HALT "wfi; b halt"
#define VECTORS ".balign 0x800; .skip 0x200"
#elif defined(__arm__)
#define START                                                              \
    "mov sp, #0x40000000; add sp, sp, #0x200000; ldr r0, =handler - 0x10;" \
    "mcr p15, 0, r0, c12, c0, 0; mov r0, #0; bl run; .ltorg"
#define TOUCH "mov r1, #1; ldrex r0, [r1]; mov r1, #2; mov r1, #3; bx lr"
#define HANDLER "mov r1, #0; subs pc, lr, #4"
#define FINISH "movw r0, #8; movt r0, #0x8400; .inst 0xe1400070; b halt"
#define HALT "wfi; b halt"
#define VECTORS ".balign 0x20; .skip 0x10"
#else
#define START                                                                \
    "mov $0x200000, %esp; lgdt segments; mov $handler, %eax; mov %ax, gate;" \
    "shr $16, %eax; mov %ax, gate + 6; lidt gates; push $0; call run"
#define TOUCH "xor %ecx, %ecx; div %ecx; mov $2, %ecx; mov $3, %ecx; ret"
#define HANDLER "addl $2, (%esp); iret"
#define FINISH "mov $0x604, %dx; mov $0x2000, %ax; out %ax, %dx; jmp halt"
#define HALT "hlt; jmp halt"
#define VECTORS                                                                        \
    ".balign 4; .long 0x1badb002, 0, -0x1badb002; .data; gate: .word 0, 8, 0x8e00, 0;" \
    "gates: .word 7; .long gate; table: .quad 0, 0x00cf9a000000ffff;"                  \
    "segments: .word 15; .long table; .text"
#endif

/* RISC-V starts at the lowest address. */
__asm__(".section .text.unlikely, \"ax\"\n" FUNCTION(_start, START) ".text\n" FUNCTION(touch, TOUCH)
            FUNCTION(finish, FINISH) FUNCTION(halt, HALT) VECTORS "\n" FUNCTION(handler, HANDLER));

static volatile unsigned has_ended[2];

KEPT void run(unsigned processor)
{
    for (unsigned i = 0; i < 3 * (processor + 1); i++) {
        work(100);
        touch();
    }

    has_ended[processor] = 1;
    if (processor)
        halt();
#ifdef PROCESSORS
    while (!has_ended[1]) {
    }
#endif
    finish();
    sink = 0;
}
