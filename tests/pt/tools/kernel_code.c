/*
 * kernel_code ADDRESS...: prints, in hexadecimal, the 32 bytes at each address of the kernel's code
 * as `record pt` saves it. That takes root and /proc/kcore, but no PT.
 */
#include "capture/pt/synthesize.h"

#include <stdio.h>

#define SHOWN 32

static void print_code_at(struct bytes parts, uint64_t address)
{
    while (bytes_left(&parts)) {
        uint64_t start = bytes_varint(&parts);
        struct bytes code = bytes_field(&parts);

        bytes_take(&code, address - start);
        const uint8_t *shown = bytes_take(&code, SHOWN);
        for (size_t i = 0; !code.failed && i < SHOWN; i++)
            printf("%02x", shown[i]);
    }
    putchar('\n');
}

int main(int count, char **words)
{
    struct image_cache images = {0};
    AUTO_FREE byte_buffer symbols = {0};
    AUTO_FREE byte_buffer code = {0};
    struct error error;

    bool ok =
        image_cache_load(&images, &error) && pt_synthesize_kernel(&images, &symbols, &code, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.cause);
    for (int i = 1; ok && i < count; i++)
        print_code_at(buffer_bytes(&code), strtoull(words[i], NULL, 16));

    image_cache_free(&images);
    return !ok;
}
