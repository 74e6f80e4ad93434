# Code for fuzzed Intel PT traces to run through: every kind of branch, in user space and in a
# kernel. Its addresses are low, so that a mutated packet is likely to name one.
    .macro function name
    .type \name, @function
\name:
    .endm

    .macro body side
    function \side\()_main
1:  nop
    jz 2f
    call \side\()_leaf
2:  jnz 3f
    call *%rax
3:  jc \side\()_tail
    js \side\()_main.cold
    jo 4f
    jmp 1b
4:  xbegin 5f
    ptwrite %rax
5:  jp 6f
    jmp *%rax
6:  syscall
    jmp 1b

    function \side\()_main.cold
    jz 1b
    mov %rax, %cr3
    iretq

    function \side\()_tail
    jz \side\()_leaf
    call \side\()_tail
    jmp \side\()_leaf

    function \side\()_leaf
    jz 7f
    ret
7:  jz 8f
    ljmp *(%rax)
8:  jz 8b
9:  jmp 9b
    .endm

    .text
    .globl _start
_start:
    body user
    .size user_leaf, . - user_leaf
    jz .+2 # and some code with no symbol
    call user_leaf
    ret

    .section .kernel, "ax"
    body kernel
    function __switch_to
    jz __switch_to
    ret
