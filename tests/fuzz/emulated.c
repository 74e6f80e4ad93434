/* The input is a family and a mode, the size of the QEMU plugin's table, that, and a byte a word.
 */
#include "decode/qemu/decoder.h"
#include "fuzz.h"
#include "symbols/riscv_text.h"

static uint32_t word_of(uint8_t byte)
{
    return byte == 0xff ? QEMU_WORD_END : byte >= 0xf8 ? QEMU_WORD_CUT + byte - 0xf8 : byte;
}

void fuzz_qemu(struct bytes input)
{
    char *texts[] = {"whole=main", "part=0x1008..spl0"};
    text_list phases = {texts, COUNT_OF(texts)};
    struct catalog *catalog = catalog_create();
    struct image_cache images;
    struct referee referee;
    struct error error;

    fuzz_load_images(&images);
    struct qemu_plan plan = {catalog, &images, symbolizer_create(catalog, &images), &phases};
    struct qemu_decoder *decoder = qemu_decoder_create(&plan, &error);
    assert(decoder);

    unsigned choice = (unsigned)bytes_fixed(&input, 1);
    size_t size = bytes_fixed(&input, 2);
    size = MIN(size, bytes_left(&input));
    struct bytes table = bytes_over(bytes_take(&input, size), size);

    for (struct bytes code = table; bytes_left(&code); code.next++)
        riscv_text_decode(code, 0, choice & 1, &(struct instruction){0});

    qemu_decoder_start(decoder, choice % 8 % QEMU_FAMILIES, choice & 8);
    referee_start(&referee, catalog, &images);
    qemu_decoder_describe(decoder, table, &error);
    for (uint32_t ring = 0; bytes_left(&input);) {
        uint32_t word = word_of((uint8_t)bytes_fixed(&input, 1));
        if (word == 0xf0)
            ring = !ring;
        else
            qemu_decoder_take(decoder, ring, &word, 1, &referee.sink, &error);
    }
    qemu_decoder_finish(decoder, &referee.sink, &error);

    referee_finish(&referee);
    qemu_decoder_free(decoder);
    symbolizer_free(plan.symbolizer);
    catalog_free(catalog);
    image_cache_free(&images);
}
