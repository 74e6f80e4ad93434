/* A diff's gate in words and rows, for every format. Each function needs a view that has one. */
#ifndef VIEWS_REPORT_DIFF_GATE_H
#define VIEWS_REPORT_DIFF_GATE_H

#include "views/report/diff.h"

/* What it measures and allows, in a sentence that has no names. The caller frees it. */
char *diff_gate_describe(const struct diff_view *view);

/* Why it does not pass, for the caller to free; or null. */
char *diff_gate_explain(const struct diff_view *view);

struct result diff_gate_query(const struct diff_view *view);

#endif
