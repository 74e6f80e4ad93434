/* Functions that no compiler writes, each with a way to go wrong. tricky.c calls them. */
.macro BEGIN name, alignment=4
    .p2align \alignment
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
#ifdef __x86_64__

/* The flags live through an entry, a tail jump and a return. */
BEGIN uses_flags
    push %rbx
    .cfi_adjust_cfa_offset 8
    add %rsi, %rdi
    call passes_flags
    pushfq
    pop %rax
    and $0x8c1, %eax
    pop %rbx
    .cfi_adjust_cfa_offset -8
    ret
END uses_flags

BEGIN passes_flags
    {disp32} jmp keeps_flags
END passes_flags

BEGIN keeps_flags
    ret
END keeps_flags

BEGIN fills_red_zone
    mov %rdi, -8(%rsp)
    mov %rsi, -128(%rsp)
    jmp reads_red_zone
END fills_red_zone

BEGIN reads_red_zone
    mov -8(%rsp), %rax
    add -128(%rsp), %rax
    ret
END reads_red_zone

BEGIN loops_at_entry
    add $3, %rsi
    dec %rdi
    jnz loops_at_entry
    mov %rsi, %rax
    ret
END loops_at_entry

/* An operand follows the distance. */
BEGIN reads_relative
    imul $7, number(%rip), %rax
    ret
END reads_relative

BEGIN may_tail_call
    test %rdi, %rdi
    jnz reads_relative
    mov %rsi, %rax
    ret
END may_tail_call

/* Only two bytes are to be had at its entry, and three at its first return. */
BEGIN needs_islands
    xor %eax, %eax
1:  add %rsi, %rax
    lea 1(%rax), %rax
    lea 2(%rax), %rax
    dec %rdi
    jg 1b
    jl 2f
    jmp 3f
3:  inc %eax
    ret
2:  neg %rax
    lea 2(%rax), %rax
    ret
END needs_islands

BEGIN starts_with_call
    call reads_relative
    add %rsi, %rax
    ret
END starts_with_call

BEGIN holds_data
    mov 1f(%rip), %eax
    ret
1:  .byte 0x90, 0x90, 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90
END holds_data

/* Its return is a branch's target, and the next function starts at once. */
BEGIN has_lone_return
    lea 5(%rdi), %rax
    test $2, %dil
    jz 1f
    inc %rax
    shl $3, %rax
1:  ret
END has_lone_return

/* Likewise, and a call comes just before. */
BEGIN has_no_room, 0
    lea 5(%rdi), %rax
    test %rsi, %rsi
    jz 1f
    call is_run_into
1:  ret
END has_no_room

BEGIN runs_on, 0
    lea 1(%rdi), %rdi
    lea 1(%rdi), %rdi
END runs_on

BEGIN is_run_into, 0
    lea (%rdi, %rsi), %rax
    ret
END is_run_into

#else

BEGIN uses_flags
    stp x29, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    adds x0, x0, x1
    bl passes_flags
    mrs x0, nzcv
    ldp x29, x30, [sp], #16
    .cfi_adjust_cfa_offset -16
    ret
END uses_flags

BEGIN passes_flags
    b keeps_flags
END passes_flags

BEGIN keeps_flags
    ret
END keeps_flags

/* There is no red zone here, so these two pass the registers that a linker's veneer may take. */
BEGIN fills_red_zone
    mov x16, x0
    mov x17, x1
    b reads_red_zone
END fills_red_zone

BEGIN reads_red_zone
    add x0, x16, x17
    ret
END reads_red_zone

BEGIN loops_at_entry
    add x1, x1, #3
    subs x0, x0, #1
    b.ne loops_at_entry
    mov x0, x1
    ret
END loops_at_entry

BEGIN reads_relative
    adrp x0, number
    ldr x0, [x0, #:lo12:number]
    ret
END reads_relative

BEGIN may_tail_call
    cbnz x0, reads_relative
    tbnz x1, #40, reads_relative
    mov x0, x1
    ret
END may_tail_call

BEGIN needs_islands
    adr x0, number
    ldr x0, [x0]
    ret
END needs_islands

BEGIN holds_data
    ldr w0, 1f
    ret
1:  .word 0xd65f03c0
END holds_data

BEGIN has_no_room
    svc #0
    ret
END has_no_room

BEGIN runs_on
    add x0, x0, #2
END runs_on

BEGIN is_run_into, 2
    add x0, x0, x1
    ret
END is_run_into

#endif

    .p2align 4
    .data
    .p2align 3
number:
    .quad 6

    .section .note.GNU-stack, "", %progbits
