/* One function's instructions and source lines, each with what the profile says of it. */
#ifndef ANALYSIS_ANNOTATE_LISTING_H
#define ANALYSIS_ANNOTATE_LISTING_H

#include "analysis/annotate/hot_spots.h"
#include "analysis/result.h"
#include "symbols/disassembly.h"
#include "symbols/image_cache.h"

#define NO_LINE UINT32_MAX

struct listed_instruction {
    uint64_t address;
    struct instruction instruction;
    const char *target_name; /* mangled, and the image's; null unless it leaves the function */
    uint32_t line;           /* an index in the listing's, or NO_LINE */
    uint64_t count;
};

struct listed_line {
    struct source_place place;
    char *text; /* or null */
    uint64_t count;
};

/* Counts are as hot_spot_amount() gives them. */
struct listing {
    uint32_t function;
    uint64_t count;
    uint64_t unplaced; /* of that, at no known instruction */
    VECTOR(struct listed_instruction) instructions;
    VECTOR(struct listed_line) lines; /* the function's own file first, in order */
};

/* Free the listing whether or not this succeeds. Doubts become warnings. */
bool listing_make(struct listing *listing, uint32_t function, const struct hot_spots *spots,
                  struct catalog *catalog, struct image_cache *images, struct error *error);
void listing_free(struct listing *listing);

struct result listing_query_lines(const struct listing *listing);
struct result listing_query_instructions(const struct listing *listing);

#endif
