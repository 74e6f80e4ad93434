/*
 * Makes call paths out of a call graph, assuming as gprof does that all calls of a function cost
 * the same. Samples stay whole, and each function's samples and each arc's calls add up exactly.
 */
#ifndef DECODE_GMON_SHARE_OUT_H
#define DECODE_GMON_SHARE_OUT_H

#include "decode/gmon/credit.h"
#include "model/stream.h"

/* Delivers them as the whole of one thread. */
bool share_out(const struct credits *credits, size_t function_count, uint32_t thread,
               struct sink *sink, struct error *error);

#endif
