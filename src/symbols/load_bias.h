/* Where an image was loaded, worked out from where one known symbol of it turned out to be. */
#ifndef SYMBOLS_LOAD_BIAS_H
#define SYMBOLS_LOAD_BIAS_H

#include "model/recording.h"
#include "symbols/symbolizer.h"

/* All zero takes addresses as they are. */
struct load_bias {
    struct image *image; /* one that the user named */
    uint64_t bias;       /* an address as loaded, less the same as linked */
};

/* If none of the given images has the symbol, or two fit alike, there is a warning. */
struct load_bias load_bias_by_anchor(const struct image_cache *images, struct catalog *catalog,
                                     const char *symbol, uint64_t address);

/* For a recording that was made with no image, and so kept the anchor. Otherwise all zero. */
struct load_bias load_bias_as_recorded(const struct image_cache *images, struct catalog *catalog);

/* Fails if the recording has an anchor that two different images fit alike. */
bool load_bias_check(const struct image_cache *images, const struct catalog *catalog,
                     struct error *error);

/* The function that holds an address, as loaded. */
uint32_t load_bias_find_function(const struct load_bias *loaded, struct symbolizer *symbolizer,
                                 uint64_t address);

/* The same, for what must be a function's first byte. If it is not, this is another build. */
uint32_t load_bias_find_entry(const struct load_bias *loaded, struct symbolizer *symbolizer,
                              struct diagnostics *diagnostics, uint64_t address);

#endif
