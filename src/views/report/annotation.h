/* `sonde annotate`: the share of each source line, and of each instruction. */
#ifndef VIEWS_REPORT_ANNOTATION_H
#define VIEWS_REPORT_ANNOTATION_H

#include "analysis/annotate/listings.h"
#include "views/render/output.h"

void annotation_print(const struct listings *listings, const struct profile *profile,
                      const struct output *output);
void annotation_json(const struct listings *listings, const struct profile *profile,
                     const struct output *output);

#endif
