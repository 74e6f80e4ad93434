/* Where a module's code lies, as linked. Finding that reads no symbols. */
#ifndef SYMBOLS_CODE_SEGMENT_H
#define SYMBOLS_CODE_SEGMENT_H

#include "symbols/image_cache.h"

struct code_segment {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* of the start, in the file */
};

/*
 * From a binary that the user gave, or else from the file at the module's path, if the build id
 * vouches for that. Returns false if neither is there.
 */
bool code_segment_find(const struct image_cache *images, const struct module *module,
                       struct code_segment *segment);

#endif
