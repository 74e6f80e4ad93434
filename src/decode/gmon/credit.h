/* Credits a file's bins and arcs to functions. Every sample and every call is credited once. */
#ifndef DECODE_GMON_CREDIT_H
#define DECODE_GMON_CREDIT_H

#include "base/graph.h"
#include "decode/gmon/parse.h"
#include "symbols/symbolizer.h"

/* A function's part of one bin. */
struct credit {
    uint32_t function;
    uint32_t offset;
    uint32_t span;
    uint32_t count;
    uint32_t rate;
    bool is_shared;
};

struct credits {
    VECTOR(struct credit) samples; /* in order of function */
    VECTOR(struct edge) arcs;      /* one for each pair of functions */
    VECTOR(uint64_t) calls;        /* by arc */
};

void credit_file(const struct gmon_file *file, struct catalog *catalog, struct image_cache *images,
                 struct credits *credits);
void credits_free(struct credits *credits);

#endif
