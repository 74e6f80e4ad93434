/* Overwrites a region: with noise, and with the values most likely to be taken at their word. */
#ifndef TESTS_SCRIBBLE_H
#define TESTS_SCRIBBLE_H

#include "traced.h"

#include <stdint.h>

#define HEADER_WORDS 32

UNTRACED uint64_t noise(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

/* Style 0 is pure noise everywhere. The others spare the header, so that the probe goes on. */
UNTRACED void scribble(volatile uint64_t *words, size_t count, int style, uintptr_t bait,
                       uint64_t *state)
{
    for (size_t i = style ? HEADER_WORDS : 0; i < count; i++) {
        uint64_t choices[] = {noise(state), noise(state) % 5, noise(state) % 5, bait,
                              bait - (uintptr_t)words};
        words[i] = choices[style > 1 ? noise(state) % 5 : 0];
    }

    /* The switches, the choice of waiting, the counter and the keys. */
    for (size_t i = 0; style > 2 && i < 4; i++)
        words[(size_t[]){5, 4, 8, 24}[i]] = noise(state) >> noise(state) % 64;
}

#endif
