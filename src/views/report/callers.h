/* `sonde callers`: for each of some functions, who calls it and whom it calls. */
#ifndef VIEWS_REPORT_CALLERS_H
#define VIEWS_REPORT_CALLERS_H

#include "analysis/tree/flat.h"
#include "views/render/output.h"

void callers_print(const struct profile *profile, const row_list *rows,
                   const struct output *output);
void callers_json(const struct profile *profile, const row_list *rows, const struct output *output);

#endif
