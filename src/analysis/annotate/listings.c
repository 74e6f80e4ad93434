#include "analysis/annotate/listings.h"

#include "analysis/tree/flat.h"
#include "symbols/names.h"

static bool is_wanted(struct hot_spots *spots, uint32_t function)
{
    struct spare_name spare;

    return name_matches(CONTAINER_OF(spots, struct listings, spots)->pattern,
                        catalog_function_name(spots->catalog, function, &spare));
}

void listings_start(struct listings *listings, struct catalog *catalog, const char *pattern)
{
    *listings = (struct listings){.catalog = catalog, .pattern = pattern};
    hot_spots_start(&listings->spots);
    listings->spots.is_wanted = is_wanted;
    listings->spots.catalog = catalog;
}

bool listings_make(struct listings *listings, const struct profile *profile,
                   struct image_cache *images, struct error *error)
{
    struct catalog *catalog = listings->catalog;
    AUTO_FREE row_list rows = {0};
    if (!flat_find(profile, listings->pattern, &rows, error))
        return false;

    vector_each(row, &rows) {
        struct listing listing;
        if (listing_make(&listing, row->function, &listings->spots, catalog, images, error)) {
            vector_push(&listings->all, listing);
            continue;
        }
        if (rows.count > 1)
            diagnostics_warn(diagnostics_of(catalog), "function-unlisted", "{reason}",
                             error->cause);
        listing_free(&listing);
    }
    return listings->all.count;
}

void listings_free(struct listings *listings)
{
    vector_each(listing, &listings->all)
        listing_free(listing);
    vector_free(&listings->all);
    hot_spots_free(&listings->spots);
}
