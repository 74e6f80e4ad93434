/* Names for the addresses that a recording has none for, from the binaries that can be found now.
 */
#ifndef DECODE_NATIVE_LATE_NAMES_H
#define DECODE_NATIVE_LATE_NAMES_H

#include "model/stream.h"
#include "symbols/image_cache.h"

/* What an address that was a function of its own has turned out to be. */
struct renaming {
    uint32_t function; /* 1 + the id of the function that holds it; 0 if nothing changed */
    uint32_t offset;   /* within that */
};

typedef VECTOR(struct renaming) renaming_list;

/*
 * Fills in the catalog, and the list by function. Images that are not the recording's get a
 * warning. Fails if several could be, and nothing tells which. With no list, each address stays a
 * function of its own, named as in "parse+0x24".
 */
bool late_names_find(struct catalog *catalog, struct image_cache *images, renaming_list *renamings,
                     struct error *error);

/* The stream with its events moved to those functions. Takes over both. */
struct stream *late_names_apply(struct stream *inner, renaming_list renamings);

#endif
