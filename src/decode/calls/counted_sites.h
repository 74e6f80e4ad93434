/*
 * Fills the site table of an adaptive recording (see core/layout.h) with the hooks of the functions
 * that the catalog marks as counted. A hook is added when an event shows that it still runs, so
 * this needs no symbols, and nothing is lost while a probe has yet to look.
 */
#ifndef DECODE_CALLS_COUNTED_SITES_H
#define DECODE_CALLS_COUNTED_SITES_H

#include "model/catalog.h"

#define NO_CALLEE UINT32_MAX

/* For one thread at a time. */
struct counted_sites {
    struct catalog *catalog;
    struct track_type *type; /* of the tracks of counts */

    uint64_t *table;   /* null if the probe fills its own */
    size_t table_size; /* in words, a power of 2 */
    size_t most_counters;

    struct map taken;    /* the table's slots that are in use, since the program can write to it */
    struct map listed;   /* the keys that are in them, or found no room */
    struct map counters; /* from a function to 1 + its counter */
    id_list functions;   /* by counter */
    struct map exit_indexes;
    VECTOR(struct exit_site) exits;
};

/* `block` is all zero, and 1 << `slot_shift` bytes long. */
void counted_sites_start(struct counted_sites *sites, struct catalog *catalog, void *block,
                         unsigned slot_shift);

/*
 * For a probe that fills its own table: it has given this counter to a function, or had none left
 * for NO_CALLEE. `sites` starts as all zero.
 */
void counted_sites_adopt(struct counted_sites *sites, struct catalog *catalog, size_t counter,
                         uint32_t function);

static inline bool counted_sites_has(const struct counted_sites *sites, uint32_t function)
{
    return function < sites->catalog->functions.count &&
           sites->catalog->functions.items[function].is_counted;
}

/* An enter of a counted function came from this site. A key of 0 is ignored. */
void counted_sites_note_enter(struct counted_sites *sites, uint64_t key, uint32_t function);

/*
 * An exact leave came from this site, and ended a call of this function, or NO_CALLEE. Returns
 * whether the site is known to be a timed function's.
 */
bool counted_sites_note_exit(struct counted_sites *sites, uint64_t key, uint32_t function);

void counted_sites_free(struct counted_sites *sites);

#endif
