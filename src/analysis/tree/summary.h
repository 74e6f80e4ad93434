/* A call tree as events again: what `record --summary` keeps. */
#ifndef ANALYSIS_TREE_SUMMARY_H
#define ANALYSIS_TREE_SUMMARY_H

#include "analysis/tree/tree.h"

/* The tree is grouped by thread. Folding what the sink gets gives the same tree. */
bool summary_deliver(const struct tree *tree, struct sink *sink, struct error *error);

#endif
