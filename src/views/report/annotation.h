/* `sonde annotate`: the share of each source line, and of each instruction. */
#ifndef VIEWS_REPORT_ANNOTATION_H
#define VIEWS_REPORT_ANNOTATION_H

#include "analysis/annotate/listings.h"
#include "views/render/output.h"

/* Unless it `shows_all`, a long run of lines or instructions with no count is folded into a note.
 */
void annotation_print(const struct listings *listings, const struct profile *profile,
                      bool shows_all, const struct output *output);
void annotation_json(const struct listings *listings, const struct profile *profile,
                     const struct output *output);

#endif
