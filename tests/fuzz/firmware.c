/* The records of the firmware probe. Like the recorder, it starts again where they make no sense.
 */
#include "decode/rtt/decoder.h"

#include "fuzz.h"

/* The first byte chooses the clock and a pause. Each piece after it has a length. */
void fuzz_rtt(struct bytes input)
{
    struct catalog *catalog = catalog_create();
    struct image_cache images;
    struct referee referee;
    uint64_t choices = bytes_fixed(&input, 1);

    fuzz_load_images(&images);
    struct symbolizer *symbolizer = symbolizer_create(catalog, &images);
    struct rtt_decoder *decoder = rtt_decoder_create(&(struct rtt_setup){
        catalog, symbolizer, NULL, UNIT_CYCLES, choices & 1 ? 16000000 : 0, choices & 2, true});

    referee_start(&referee, catalog, &images);
    rtt_decoder_begin(decoder, &referee.sink);
    while (bytes_left(&input) && !input.failed) {
        rtt_decoder_feed(decoder, bytes_field(&input));
        if (decoder->is_damaged)
            rtt_decoder_restart(decoder);
    }
    rtt_decoder_finish(decoder);
    rtt_decoder_end(decoder, IGNORED_ERROR);
    referee_finish(&referee);

    rtt_decoder_free(decoder);
    symbolizer_free(symbolizer);
    catalog_free(catalog);
    image_cache_free(&images);
}
