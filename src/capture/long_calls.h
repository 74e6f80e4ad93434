/*
 * `record --min-time`: a sink that passes on only the calls that last long enough. A call is held
 * back until it has. The time and the probes of the others go to their callers, as ticks.
 */
#ifndef CAPTURE_LONG_CALLS_H
#define CAPTURE_LONG_CALLS_H

#include "model/stream.h"

struct long_calls;

struct long_calls *long_calls_create(struct catalog *catalog, uint64_t min_time,
                                     struct sink *output);
struct sink *long_calls_sink(struct long_calls *calls);

/* Passes on all but the calls that may yet prove short. Harmless on null, as is the next. */
bool long_calls_flush(struct long_calls *calls, struct error *error);
void long_calls_free(struct long_calls *calls);

#endif
