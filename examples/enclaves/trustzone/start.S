/*
 * Copies the image from secure flash to secure RAM, drops from EL3 to secure EL1 there, runs
 * secure_main(), and exits through semihosting.
 */
#define SECURE_RAM 0x0e000000
#define SCR_SECURE_AARCH64 0x430 /* RW and the reserved ones set, NS clear */
#define SPSR_EL1_MASKED 0x3c5
#define SYS_EXIT 0x18
#define APPLICATION_EXIT 0x20026

    .section .text.start, "ax"
    .globl _start
_start:
    mov x3, #SECURE_RAM
    mov x0, #0
    adr x1, image_end
1:  ldr x2, [x0]
    str x2, [x3, x0]
    add x0, x0, #8
    cmp x0, x1
    b.lo 1b
    dsb sy
    isb

    mov x0, #SCR_SECURE_AARCH64
    msr scr_el3, x0
    mov x0, #SPSR_EL1_MASKED
    msr spsr_el3, x0
    adr x0, in_secure_el1
    add x0, x0, x3
    msr elr_el3, x0
    eret

in_secure_el1:
    adrp x0, stack_top
    add sp, x0, :lo12:stack_top
    bl secure_main

    ldr x1, =APPLICATION_EXIT
    sxtw x2, w0
    stp x1, x2, [sp, #-16]!
    mov x1, sp
    mov x0, #SYS_EXIT
    hlt #0xf000

    .bss
    .p2align 4
    .space 0x10000
stack_top:

    .section .note.GNU-stack, "", %progbits
