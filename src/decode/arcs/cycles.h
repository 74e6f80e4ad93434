/*
 * Takes the cycles out of a call graph whose arcs have inclusive costs. A cost that goes round a
 * cycle is counted again on each lap, so taking the same amount off every arc of a cycle leaves
 * what enters each function equal to what it spends and passes on.
 */
#ifndef DECODE_ARCS_CYCLES_H
#define DECODE_ARCS_CYCLES_H

#include "base/graph.h"

/*
 * Lowers the costs, and sets `is_cut` for arcs without which the graph has no cycle. Both are by
 * arc. The arcs that are cut are left with no cost.
 */
void cycles_cut(size_t vertex_count, const struct edge *arcs, size_t arc_count, uint64_t *costs,
                bool *is_cut);

#endif
