/* A toy Ring-LWE key exchange, over and over. It is something to profile, and is not secure. */
#include "board.h"
#include "keccak.h"
#include "poly.h"

#include <stdbool.h>

#define MEGAHERTZ 48
#define KEY_SIZE (N / 8)

static poly public_a, public_b, secret, cipher_u, cipher_v;
static uint32_t nonce;

static void draw(void *bytes, size_t size)
{
    nonce++;
    shake128(bytes, size, (const uint8_t *)&nonce, sizeof(nonce));
}

/* Small coefficients, transformed. */
NOINLINE static void draw_noise(poly noise)
{
    uint8_t bytes[N];

    draw(bytes, sizeof(bytes));
    for (unsigned i = 0; i < N; i++)
        noise[i] = (Q + (bytes[i] & 3) - (bytes[i] >> 2 & 3)) % Q;
    ntt(noise);
}

NOINLINE void generate_keys(void)
{
    draw(public_a, sizeof(public_a));
    for (unsigned i = 0; i < N; i++)
        public_a[i] %= Q;
    draw_noise(secret);
    draw_noise(public_b);
    poly_multiply_add(public_b, public_a, secret);
}

NOINLINE void encapsulate(uint8_t key[KEY_SIZE])
{
    poly blind;

    draw(key, KEY_SIZE);
    draw_noise(blind);
    draw_noise(cipher_u);
    draw_noise(cipher_v);
    poly_multiply_add(cipher_u, public_a, blind);
    poly_multiply_add(cipher_v, public_b, blind);
    inverse_ntt(cipher_v);
    for (unsigned i = 0; i < N; i++)
        cipher_v[i] = (cipher_v[i] + (key[i / 8] >> i % 8 & 1) * (Q / 2)) % Q;
}

NOINLINE void decapsulate(uint8_t key[KEY_SIZE])
{
    poly mask;

    for (unsigned i = 0; i < N; i++)
        mask[i] = 0;
    poly_multiply_add(mask, cipher_u, secret);
    inverse_ntt(mask);
    for (unsigned i = 0; i < N; i++) {
        bool is_set = (cipher_v[i] + Q - mask[i] + Q / 4) % Q > Q / 2;
        key[i / 8] = (uint8_t)((i % 8 ? key[i / 8] : 0) | is_set << i % 8);
    }
}

int main(void)
{
    board_set_clock(MEGAHERTZ);
    board_start_ticks(MEGAHERTZ * 1000);
    ntt_prepare();

    for (;;) {
        uint8_t sent[KEY_SIZE];
        uint8_t received[KEY_SIZE];
        bool agree = true;

        generate_keys();
        encapsulate(sent);
        decapsulate(received);
        for (unsigned i = 0; i < KEY_SIZE; i++)
            agree = agree && sent[i] == received[i];
        board_print(agree ? "keys agree\n" : "keys differ\n");
        board_sleep(20);
    }
}
