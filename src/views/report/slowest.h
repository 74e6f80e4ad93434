/* `sonde slowest`. */
#ifndef VIEWS_REPORT_SLOWEST_H
#define VIEWS_REPORT_SLOWEST_H

#include "analysis/timeline/slowest.h"
#include "views/render/output.h"

void slowest_print(const struct slowest *slowest, const struct track_choice *choice,
                   const struct output *output);
void slowest_json(const struct slowest *slowest, const struct track_choice *choice,
                  const struct output *output);

#endif
