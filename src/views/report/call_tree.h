/* `sonde tree`: every call path, largest first. */
#ifndef VIEWS_REPORT_CALL_TREE_H
#define VIEWS_REPORT_CALL_TREE_H

#include "analysis/tree/profile.h"
#include "views/render/output.h"

/* Both leave out the paths whose total is under `min_percent` of the profile's, and say so. */
void call_tree_print(const struct profile *profile, double min_percent,
                     const struct output *output);
void call_tree_json(const struct profile *profile, double min_percent, const struct output *output);

#endif
