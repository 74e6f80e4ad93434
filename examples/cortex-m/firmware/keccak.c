/* FIPS 202, with its constants worked out as it goes instead of kept in tables. */
#include "keccak.h"

#include "board.h"

#define RATE 168
#define ROUNDS 24

static inline uint64_t rotate(uint64_t lane, unsigned by)
{
    return lane << by | lane >> (-by & 63);
}

static inline void theta(uint64_t lanes[25])
{
    uint64_t parity[5];

    for (unsigned x = 0; x < 5; x++)
        parity[x] = lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20];
    for (unsigned x = 0; x < 5; x++) {
        uint64_t effect = parity[(x + 4) % 5] ^ rotate(parity[(x + 1) % 5], 1);
        for (unsigned y = 0; y < 25; y += 5)
            lanes[y + x] ^= effect;
    }
}

static inline void rho_and_pi(uint64_t lanes[25])
{
    uint64_t moving = lanes[1];

    for (unsigned step = 1, x = 1, y = 0; step < 25; step++) {
        unsigned next_y = (2 * x + 3 * y) % 5;
        x = y;
        y = next_y;

        uint64_t displaced = lanes[5 * y + x];
        lanes[5 * y + x] = rotate(moving, step * (step + 1) / 2 % 64);
        moving = displaced;
    }
}

static inline void chi(uint64_t lanes[25])
{
    for (uint64_t *row = lanes; row < lanes + 25; row += 5) {
        uint64_t first = row[0];
        uint64_t second = row[1];

        for (unsigned x = 0; x < 3; x++)
            row[x] ^= ~row[x + 1] & row[x + 2];
        row[3] ^= ~row[4] & first;
        row[4] ^= ~first & second;
    }
}

NOINLINE static void keccak_permute(uint64_t lanes[25])
{
    uint8_t feedback = 1;

    for (unsigned round = 0; round < ROUNDS; round++) {
        theta(lanes);
        rho_and_pi(lanes);
        chi(lanes);
        for (unsigned bit = 0; bit < 7; bit++) {
            lanes[0] ^= (uint64_t)(feedback & 1) << ((1U << bit) - 1);
            feedback = (uint8_t)(feedback << 1 ^ (feedback >> 7) * 0x71);
        }
    }
}

void shake128(uint8_t *output, size_t output_size, const uint8_t *message, size_t size)
{
    uint64_t lanes[25];
    uint8_t *state = (uint8_t *)lanes;

    for (size_t i = 0; i < sizeof(lanes); i++)
        state[i] = i < size ? message[i] : 0;
    state[size] ^= 0x1f;
    state[RATE - 1] ^= 0x80;

    for (size_t i = 0; i < output_size; i++) {
        if (i % RATE == 0)
            keccak_permute(lanes);
        output[i] = state[i % RATE];
    }
}
