/* Makes call paths of a file's credits, assuming as gprof does that a function's calls cost alike.
 */
#ifndef DECODE_GMON_PATHS_H
#define DECODE_GMON_PATHS_H

#include "decode/gmon/credit.h"
#include "model/stream.h"

/* Delivers them as the whole of the first track. */
bool gmon_paths_deliver(const struct credits *credits, size_t function_count, struct sink *sink,
                        struct error *error);

#endif
