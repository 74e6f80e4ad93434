/*
 * The Callgrind format, as Valgrind's manual specifies it, read as a call graph with the costs of
 * one event. Cachegrind's format is the same without calls.
 */
#ifndef DECODE_CALLGRIND_PARSE_H
#define DECODE_CALLGRIND_PARSE_H

#include "base/graph.h"
#include "decode/imported/line_reader.h"
#include "decode/imported/measure.h"

/* The vertex that calls whatever nothing else does. It stands for no function. */
#define CALLGRIND_ROOT 0

/* A function has several vertices where Callgrind tells its callers or its recursion apart. */
struct callgrind_graph {
    id_list functions;       /* by vertex */
    VECTOR(uint64_t) selves; /* by vertex */
    VECTOR(struct edge) arcs;
    VECTOR(uint64_t) calls; /* by arc */
    VECTOR(uint64_t) costs; /* by arc, with all that the callee calls */

    text_list events;
    size_t event; /* the one whose costs these are */
    bool lacks_call_counts;
};

bool callgrind_recognise(struct bytes start);

/* Fills a graph that is all zero, with the first event if `event` is null. The importer may fail.
 */
void callgrind_parse(struct line_reader *lines, const char *event, struct importer *importer,
                     struct callgrind_graph *graph);

/* These return the index of the new entry. */
uint32_t callgrind_add_vertex(struct callgrind_graph *graph, uint32_t function);
size_t callgrind_add_arc(struct callgrind_graph *graph, uint32_t caller, uint32_t callee);

void callgrind_graph_free(struct callgrind_graph *graph);

#endif
