#include "work.h"

#define BLOCKS 8

/* A quarter of the time goes to the key, and three quarters to the blocks. */
#define KEY_STEPS 8000
#define BLOCK_STEPS 3000

#define KEPT __attribute__((noinline))

static inline __attribute__((always_inline, no_instrument_function)) uint32_t stir(uint32_t state,
                                                                                   int steps)
{
    while (steps--) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    return state;
}

static KEPT uint32_t derive_key(uint32_t seed)
{
    return stir(seed | 1, KEY_STEPS);
}

static KEPT uint32_t encrypt_block(uint32_t key)
{
    return stir(key, BLOCK_STEPS);
}

KEPT uint32_t seal(uint32_t seed)
{
    uint32_t state = derive_key(seed);

    for (int block = 0; block < BLOCKS; block++)
        state = encrypt_block(state);
    return state;
}
