/* `sonde annotate`: the share of each source line, and of each instruction. */
#ifndef VIEWS_REPORT_ANNOTATION_H
#define VIEWS_REPORT_ANNOTATION_H

#include "analysis/annotate/listing.h"
#include "analysis/tree/profile.h"
#include "views/render/output.h"

typedef VECTOR(struct listing) listing_list;

void annotation_print(const listing_list *listings, const struct profile *profile,
                      const struct output *output);
void annotation_json(const listing_list *listings, const struct profile *profile,
                     const struct output *output);

#endif
