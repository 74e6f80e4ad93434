/* What lies at a sampled address, and which function handles an exception. */
#ifndef DECODE_CORESIGHT_PC_CACHE_H
#define DECODE_CORESIGHT_PC_CACHE_H

#include "base/map.h"
#include "decode/coresight/itm/scanner.h"
#include "symbols/symbolizer.h"

/* Keys beside addresses. They are stored in recordings, as sites. */
#define PLACE_FIRST_HANDLER (UINT64_C(1) << 32)
#define PLACE_SLEEP (UINT64_C(2) << 32)
#define PLACE_PROHIBITED (PLACE_SLEEP + 1)
#define PLACE_UNKNOWN (PLACE_SLEEP + 2)

struct place {
    uint32_t first;  /* in `chains`: its function, then those that are inlined there */
    uint32_t depth;  /* how many in all */
    uint32_t offset; /* from the address of the last of them, or NO_OFFSET */
    bool is_outside; /* there are symbols, and it is in none of the code */
    bool is_misfit;  /* it is inside an instruction */
    uint64_t samples;
};

struct places {
    struct catalog *catalog;
    struct library *library;
    struct namer *namer;
    bool uses_images;   /* and not the names that were recorded */
    bool keeps_sites;   /* in the catalog, for a recording that is being made */
    bool hides_inlined; /* their samples go to the function that they are in */

    VECTOR(struct place) known;
    id_list chains;
    struct map indexes;  /* from a key to 1 + its place */
    struct map recorded; /* from a key to 1 + its first site */
};

/*
 * Before places_start(). Of images that overlap, it sets aside those that a recording's catalog
 * rules out, and fails if that leaves more than one. The catalog may be null.
 */
bool places_choose_images(struct catalog *catalog, struct library *library, struct error *error);

/* Also tells the scanner where code lies. */
void places_start(struct places *places, struct catalog *catalog, struct library *library,
                  struct scanner *scanner);

struct place *places_add(struct places *places, uint64_t key);

/* The key is an even address, or one of those above. The result lasts until the next call. */
static inline struct place *places_find(struct places *places, uint64_t key)
{
    uint64_t index = map_get(&places->indexes, key);
    return LIKELY(index) ? &places->known.items[index - 1] : places_add(places, key);
}

/* Warns if the samples do not fit the symbols. `name` is the capture's. */
void places_judge(const struct places *places, const char *name);

void places_free(struct places *places);

#endif
