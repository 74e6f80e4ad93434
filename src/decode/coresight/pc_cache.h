/* What lies at a sampled address, and which function handles an exception. */
#ifndef DECODE_CORESIGHT_PC_CACHE_H
#define DECODE_CORESIGHT_PC_CACHE_H

#include "base/map.h"
#include "decode/coresight/itm/scanner.h"
#include "symbols/symbolizer.h"

/* Keys beside addresses. They are stored in recordings, as sites. */
#define PC_KEY_FIRST_HANDLER (UINT64_C(1) << 32)
#define PC_KEY_SLEEP (UINT64_C(2) << 32)
#define PC_KEY_PROHIBITED (PC_KEY_SLEEP + 1)
#define PC_KEY_UNKNOWN (PC_KEY_SLEEP + 2)

struct pc_entry {
    uint32_t first;  /* in `chains`: its function, then those that are inlined there */
    uint32_t depth;  /* how many in all */
    uint32_t offset; /* from the address of the last of them, or NO_OFFSET */
    bool is_outside; /* there are symbols, and it is in none of the code */
    bool is_misfit;  /* it is inside an instruction */
    uint64_t samples;
};

struct pc_cache {
    struct catalog *catalog;
    struct image_cache *images;
    struct symbolizer *symbolizer;
    bool uses_images;   /* and not the names that were recorded */
    bool keeps_sites;   /* in the catalog, for a recording that is being made */
    bool hides_inlined; /* their samples go to the function that they are in */

    VECTOR(struct pc_entry) known;
    id_list chains;
    struct map indexes;  /* from a key to 1 + its entry */
    struct map recorded; /* from a key to 1 + its first site */
};

/*
 * Before pc_cache_start(). Of images that overlap, it sets aside those that a recording's catalog
 * rules out, and fails if that leaves more than one. The catalog may be null.
 */
bool pc_cache_choose_images(struct catalog *catalog, struct image_cache *images,
                            struct error *error);

/* Also tells the scanner where code lies. */
void pc_cache_start(struct pc_cache *pc_cache, struct catalog *catalog, struct image_cache *images,
                    struct scanner *scanner);

struct pc_entry *pc_cache_add(struct pc_cache *pc_cache, uint64_t key);

/* The key is an even address, or one of those above. The result lasts until the next call. */
static inline struct pc_entry *pc_cache_find(struct pc_cache *pc_cache, uint64_t key)
{
    uint64_t index = map_get(&pc_cache->indexes, key);
    return LIKELY(index) ? &pc_cache->known.items[index - 1] : pc_cache_add(pc_cache, key);
}

/* Warns if the samples do not fit the symbols. `name` is the capture's. */
void pc_cache_judge(const struct pc_cache *pc_cache, const char *name);

void pc_cache_free(struct pc_cache *pc_cache);

#endif
