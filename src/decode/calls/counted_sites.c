#include "decode/calls/counted_sites.h"

#include "core/layout.h"
#include "model/recording.h"

/*
 * An exact leave does not say whose it is, and the calls of a counted function have no frames to
 * end. So an exit that is first taken after the switch is known by never ending any.
 */
#define ORPHANS_OF_COUNTED_EXIT 256

struct exit_site {
    uint32_t function; /* whose call it last ended, or NO_CALLEE */
    uint32_t orphans;  /* leaves that ended none */
};

static struct track_type *add_type(struct catalog *catalog)
{
    return catalog_add_type(catalog, track_type_timed(TRACK_COUNTS, "calls", UNIT_NANOSECONDS,
                                                      HAS_CALL_COUNTS | HAS_TIMELINE));
}

void counted_sites_start(struct counted_sites *sites, struct catalog *catalog, void *block,
                         unsigned slot_shift)
{
    *sites = (struct counted_sites){
        .catalog = catalog,
        .type = add_type(catalog),
        .table = block,
        .table_size = ((size_t)1 << slot_shift) / sizeof(uint64_t),
        .most_counters = sonde_counters_in_block(slot_shift),
    };
}

static void warn_of_full_table(const struct counted_sites *sites)
{
    diagnostics_warn(diagnostics_of(sites->catalog), "too-many-counted",
                     "more functions are frequent and short than the probes' table holds, so some "
                     "are counted at the full cost of timing them; raise --frequent, or give a "
                     "shared buffer 2M or more");
}

void counted_sites_adopt(struct counted_sites *sites, struct catalog *catalog, size_t counter,
                         uint32_t function)
{
    sites->catalog = catalog;
    sites->type = catalog_find_type(catalog, TRACK_COUNTS);
    if (!sites->type)
        sites->type = add_type(catalog);

    if (function == NO_CALLEE) {
        warn_of_full_table(sites);
        return;
    }

    catalog_mark_counted(catalog, function);
    *vector_reach(&sites->functions, counter) = function;
}

/* Every timed hook searches the table in vain, so a quarter stays empty. */
static bool has_room(const struct counted_sites *sites)
{
    return sites->taken.count < sites->table_size / 4 * 3;
}

static void list_site(struct counted_sites *sites, uint64_t key, size_t counter)
{
    for (size_t step = 0; has_room(sites) && step < SONDE_LONGEST_SITE_SEARCH; step++) {
        size_t slot = (sonde_site_home(key) + step) & (sites->table_size - 1);
        if (!map_get(&sites->taken, slot)) {
            map_put(&sites->taken, slot, true);
            __atomic_store_n(&sites->table[slot], key << SONDE_COUNTER_BITS | counter,
                             __ATOMIC_RELEASE);
            return;
        }
    }
    warn_of_full_table(sites);
}

/* Whether this is the first time, in which case the caller lists it if it can. */
static bool is_new(struct counted_sites *sites, uint64_t key)
{
    if (!key || !sites->table || map_get(&sites->listed, key))
        return false;

    map_put(&sites->listed, key, true);
    return true;
}

void counted_sites_note_enter(struct counted_sites *sites, uint64_t key, uint32_t function)
{
    if (!is_new(sites, key))
        return;

    if (map_get(&sites->counters, function) || sites->functions.count < sites->most_counters)
        list_site(sites, key, map_index(&sites->counters, function, &sites->functions, function));
    else
        warn_of_full_table(sites);
}

bool counted_sites_note_exit(struct counted_sites *sites, uint64_t key, uint32_t function)
{
    size_t index =
        map_index(&sites->exit_indexes, key, &sites->exits, (struct exit_site){NO_CALLEE});
    struct exit_site *site = &sites->exits.items[index];

    if (function != NO_CALLEE)
        site->function = function;
    if (site->function != NO_CALLEE && !counted_sites_has(sites, site->function))
        return true;

    bool is_counted = site->function != NO_CALLEE || ++site->orphans >= ORPHANS_OF_COUNTED_EXIT;
    if (is_counted && is_new(sites, key))
        list_site(sites, key, 0);
    return false;
}

void counted_sites_free(struct counted_sites *sites)
{
    map_free(&sites->taken);
    map_free(&sites->listed);
    map_free(&sites->counters);
    map_free(&sites->exit_indexes);
    vector_free(&sites->functions);
    vector_free(&sites->exits);
}
