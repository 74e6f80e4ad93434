/* SHAKE128, of a short message. */
#ifndef FIRMWARE_KECCAK_H
#define FIRMWARE_KECCAK_H

#include <stddef.h>
#include <stdint.h>

/* The message is shorter than 168 bytes. */
void shake128(uint8_t *output, size_t output_size, const uint8_t *message, size_t size);

#endif
