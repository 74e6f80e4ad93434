#include "board.h"
#include "poly.h"

#define ROOT 62 /* of order 2N */
#define ONE_OVER_N 7651

static uint16_t roots[N]; /* its powers, in bit-reversed order */

void ntt_prepare(void)
{
    for (uint32_t i = 0, power = 1; i < N; i++, power = power * ROOT % Q) {
        uint32_t reversed = 0;
        for (unsigned bit = 0; bit < 8; bit++)
            reversed |= (i >> bit & 1) << (7 - bit);
        roots[reversed] = (uint16_t)power;
    }
}

IN_RAM void ntt(poly values)
{
    for (unsigned half = N / 2, k = 1; half; half /= 2) {
        for (uint16_t *block = values; block < values + N; block += 2 * half, k++) {
            for (unsigned i = 0; i < half; i++) {
                uint32_t product = (uint32_t)roots[k] * block[i + half] % Q;
                block[i + half] = (block[i] + Q - product) % Q;
                block[i] = (block[i] + product) % Q;
            }
        }
    }
}

void inverse_ntt(poly values)
{
    for (unsigned half = 1, k = N - 1; half < N; half *= 2) {
        for (uint16_t *block = values; block < values + N; block += 2 * half, k--) {
            for (unsigned i = 0; i < half; i++) {
                uint32_t difference = block[i + half] + Q - block[i];
                block[i] = (block[i] + block[i + half]) % Q;
                block[i + half] = roots[k] * difference % Q;
            }
        }
    }
    for (unsigned i = 0; i < N; i++)
        values[i] = (uint32_t)values[i] * ONE_OVER_N % Q;
}
