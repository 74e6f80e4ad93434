/* The source lines and instructions of a profile's busiest functions. page/listing.js reads them.
 */
#ifndef VIEWS_HTML_PAGE_LISTINGS_H
#define VIEWS_HTML_PAGE_LISTINGS_H

#include "analysis/annotate/listings.h"

struct page_listing_limits {
    size_t functions;
    size_t bytes;
    bool omits_source; /* lines then go by their numbers */
};

/* After the last batch of listings that want every function. Returns JSON, for the caller to free.
 */
char *page_listings_make(struct listings *listings, const struct profile *profile,
                         struct image_cache *images, struct page_listing_limits limits);

#endif
