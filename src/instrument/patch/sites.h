/* Where a function begins and ends its calls, and which of its instructions may be covered up. */
#ifndef INSTRUMENT_PATCH_SITES_H
#define INSTRUMENT_PATCH_SITES_H

#include "instrument/patch/code_map.h"

/* Why a function is left alone. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_EXTENT,
    OBSTACLE_NO_CALLER,
    OBSTACLE_DATA,
    OBSTACLE_RESTARTABLE,
    OBSTACLE_RUNS_ON,
    OBSTACLE_NO_ROOM,
    OBSTACLE_LOOP,
    OBSTACLE_CHANGED,
    OBSTACLE_RESOLVER,
    OBSTACLE_TOO_MANY,
    OBSTACLES,
};

/* It completes "left alone, as", for any number of functions. */
const char *obstacle_text(enum obstacle obstacle);

enum site_flag {
    SITE_ENTRY = 1 << 0,
    SITE_EXIT = 1 << 1,        /* a return, a branch to one that has no room, or a tail call */
    SITE_BEFORE_EXIT = 1 << 2, /* it runs on into a return that has no room */
    SITE_LOOP = 1 << 3,        /* a branch back to the entry, which is no call */
    SITE_ANY = SITE_ENTRY | SITE_EXIT | SITE_BEFORE_EXIT | SITE_LOOP,

    SITE_MOVABLE = 1 << 4,
    SITE_JOINED = 1 << 5,     /* only the instruction before leads to it */
    SITE_AFTER_PUSH = 1 << 6, /* a call that stands for the entry, with one word pushed by then */
    SITE_TAIL_CALL = 1 << 7,
};

struct patch_site {
    struct operation operation;
    unsigned flags;
};

typedef VECTOR(struct patch_site) patch_site_list;

/* Lists all of a function's instructions, and then its parts'. */
enum obstacle sites_find(const struct code_map *map, uint32_t function, patch_site_list *sites);

#endif
