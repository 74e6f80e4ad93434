/* Polynomials modulo x^256 + 1, with coefficients modulo 7681. */
#ifndef FIRMWARE_POLY_H
#define FIRMWARE_POLY_H

#define N 256
#define Q 7681

#ifndef __ASSEMBLER__
#include <stdint.h>

typedef uint16_t poly[N];

void ntt_prepare(void);
void ntt(poly values);
void inverse_ntt(poly values);

/* sum += a * b, coefficient by coefficient. In poly.S. */
void poly_multiply_add(poly sum, const poly a, const poly b);
#endif

#endif
