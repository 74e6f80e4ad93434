/* As assembly often comes: with no .type and no .size, and with plain local labels. */
#include "poly.h"

    .syntax unified
    .thumb
    .text

    .global poly_multiply_add
poly_multiply_add:
    push    {r4-r7, lr}
    movw    r7, #Q
    add     r6, r0, #2 * N
next_coefficient:
    ldrh    r3, [r1], #2
    ldrh    r4, [r2], #2
    ldrh    r5, [r0]
    mla     r3, r3, r4, r5
reduce:
    udiv    r4, r3, r7
    mls     r3, r4, r7, r3
    strh    r3, [r0], #2
    cmp     r0, r6
    bne     next_coefficient
    pop     {r4-r7, pc}
