/*
 * Assembly with no unwinding tables. A task is started with a planted return address, and calls:
 * `large`, with a large frame and an early return; `varying`, whose frame has no fixed size;
 * `parked`, which keeps its return address in another register; and `trapping`, which takes an
 * exception. `second_half` is a label that `large` runs into, and that nothing calls.
 */
.macro function name
    .globl \name; .type \name, %function; \name:
.endm

.section .vectors, "ax"

#if defined(__thumb__)
.syntax unified; .fpu fpv4-sp-d16
    .word 0x20010000, run; .space 36; .word handler
function run
    ldr r0, =0xe000ed88; mov r1, #15 << 20; str r1, [r0]; isb
    ldr lr, =task_exit; b task
function task
    push {r4, lr}
1:  movs r0, #1; bl large; bl varying; bl parked; bl trapping; b 1b
function large
    push {r4-r11, lr}; vpush {s16-s23}; cmp r0, #0
    itt eq; vpopeq {s16-s23}; popeq {r4-r11, pc}
    movw r3, #1200; sub sp, sp, r3; mov lr, #3
function second_half
1:  subs lr, #1; bne 1b; bl leaf
    add sp, #1200; vpop {s16-s23}; pop {r4-r11, pc}
function varying
    strd r7, lr, [sp, #-8]!; mov r7, sp; mov r3, sp; bic r3, #63; mov sp, r3
    bl inner; mov sp, r7; ldrd r7, lr, [sp], #8; bx lr
function inner
    str lr, [sp, #-4]!; push {r7}; movs r7, #0; bl leaf; pop {r7}; ldr pc, [sp], #4
function parked
    mov r12, lr; movw lr, #5; eor lr, lr, r0; bx r12
function trapping
    svc 0; nop; bx lr
function handler
    push {r4, lr}; bl leaf; pop {r4, pc}
function leaf
    cbz r0, 1f; nop
1:  bx lr

#elif defined(__riscv)
#if __riscv_xlen == 64
#define LOAD ld
#define STORE sd
#else
#define LOAD lw
#define STORE sw
#endif
function start
    li sp, 0x81000000; la t0, handler; csrw mtvec, t0; la ra, task_exit; j task
function task
    addi sp, sp, -16; STORE ra, 8(sp)
1:  li a0, 1; call large; call varying; call parked; call trapping; j 1b
function large
    bnez a0, 1f; ret
1:  addi sp, sp, -32; STORE ra, 24(sp); li t0, 5008; sub sp, sp, t0; li ra, 3
function second_half
1:  addi ra, ra, -1; bnez ra, 1b; call leaf
    li t0, 5008; add sp, sp, t0; LOAD ra, 24(sp); addi sp, sp, 32; ret
function varying
    addi sp, sp, -16; STORE ra, 8(sp); STORE s0, 0(sp); mv s0, sp; andi sp, sp, -64
    call inner; mv sp, s0; LOAD ra, 8(sp); LOAD s0, 0(sp); addi sp, sp, 16; ret
function inner
    addi sp, sp, -16; STORE ra, 0(sp); STORE s0, 8(sp); li s0, 0
    call leaf; LOAD ra, 0(sp); LOAD s0, 8(sp); addi sp, sp, 16; ret
function parked
    mv t3, ra; li ra, 5; xor ra, ra, a0; jr t3
function trapping
    ecall; nop; ret
.balign 4
function handler
    addi sp, sp, -16; STORE ra, 0(sp); csrr t0, mepc; addi t0, t0, 4; STORE t0, 8(sp)
    call leaf; LOAD t0, 8(sp); LOAD ra, 0(sp); csrw mepc, t0; addi sp, sp, 16; mret
function leaf
    beqz a0, 1f; nop
1:  ret

#else
function start
    mov x0, #0x41000000; mov sp, x0; adr x0, start; msr vbar_el1, x0; adr x30, task_exit; b task
function task
    str x30, [sp, #-16]!
1:  mov x0, #1; bl large; bl varying; bl parked; bl trapping; b 1b
function large
    cbnz x0, 1f; ret
1:  stp x19, x30, [sp, #-32]!; mov x9, #5008; sub sp, sp, x9; mov x30, #3
function second_half
1:  subs x30, x30, #1; b.ne 1b; bl leaf
    add sp, sp, #4096; add sp, sp, #912; ldp x19, x30, [sp], #32; ret
function varying
    stp x29, x30, [sp, #-16]!; mov x29, sp; and sp, x29, #-64
    bl inner; mov sp, x29; ldp x29, x30, [sp], #16; ret
function inner
    sub sp, sp, #16; str x30, [sp]; str x29, [sp, #8]; mov x29, #0
    bl leaf; ldr x30, [sp]; ldr x29, [sp, #8]; add sp, sp, #16; ret
function parked
    mov x9, x30; mov x30, #5; eor x30, x30, x0; ret x9
function trapping
    svc 0; nop; ret
function leaf
    tbz x0, #0, 1f; nop
1:  ret
.org 0x200
function handler
    mrs x9, elr_el1; stp x9, x30, [sp, #-16]!; bl leaf; ldp x9, x30, [sp], #16
    msr elr_el1, x9; eret
#endif

function bystander
    nop
function task_exit
    nop
