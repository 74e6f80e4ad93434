/* `sonde diff`: what changed between two sets of runs. */
#ifndef VIEWS_REPORT_DIFF_H
#define VIEWS_REPORT_DIFF_H

#include "analysis/tree/changes.h"
#include "views/render/output.h"

struct diff_view {
    const struct diff *diff;
    const char *names[SIDES];
    uint64_t limit; /* on the rows; 0 for none */
};

void diff_table(const struct diff_view *view, const struct output *output);
void diff_json(const struct diff_view *view, const struct output *output);

/* A flame graph of the side after, coloured by each path's change of self. */
void diff_flame(const struct diff_view *view, const struct output *output);

#endif
