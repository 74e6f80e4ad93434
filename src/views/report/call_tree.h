/* `sonde tree`: every call path, largest first. */
#ifndef VIEWS_REPORT_CALL_TREE_H
#define VIEWS_REPORT_CALL_TREE_H

#include "analysis/tree/profile.h"
#include "views/render/output.h"

void call_tree_print(const struct profile *profile, const struct output *output);
void call_tree_json(const struct profile *profile, const struct output *output);

#endif
