/* The text that starts an OP-TEE function trace: where each ELF file was loaded. */
#ifndef DECODE_OPTEE_PREAMBLE_H
#define DECODE_OPTEE_PREAMBLE_H

#include "base/bytes.h"
#include "symbols/load_bias.h"

/* The top byte of a word is a depth, so addresses have only these bits. */
#define OPTEE_VALUE_BITS 56
#define OPTEE_VALUE_MASK ((UINT64_C(1) << OPTEE_VALUE_BITS) - 1)
#define OPTEE_UUID_LENGTH 36

struct optee_module {
    char uuid[OPTEE_UUID_LENGTH + 1]; /* empty for the core */
    uint64_t address;
    struct load_bias loaded;
};

struct optee_preamble {
    size_t size;                         /* up to the first word */
    VECTOR(struct optee_module) modules; /* the application is first */
};

bool optee_recognise(struct bytes start);
bool optee_parse_preamble(struct bytes start, struct optee_preamble *preamble, struct error *error);

/* Matches the images that the user named to the modules. */
void optee_place_modules(struct optee_preamble *preamble, const struct image_cache *images,
                         struct diagnostics *diagnostics);

/* Of the module that an address lies in. */
const struct load_bias *optee_load_bias_of(const struct optee_preamble *preamble, uint64_t address);

#endif
