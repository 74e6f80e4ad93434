/*
 * A sink that passes a live source's events on to the current period. Each period has a catalog of
 * its own, which gets only the functions, modules and threads that its events refer to. A track
 * that goes on from an earlier period starts with pushes of its stack, which count no calls.
 */
#ifndef CAPTURE_ROTATION_RENUMBERING_H
#define CAPTURE_ROTATION_RENUMBERING_H

#include "model/stream.h"

struct renumbering;

/* Without `keeps_times`, the periods' types of track will say that they have only totals. */
struct renumbering *renumbering_create(struct catalog *live, bool keeps_times);
struct sink *renumbering_sink(struct renumbering *renumbering);

/* Makes the next period's catalog, for the caller to free once the period after it has begun. */
struct catalog *renumbering_begin_period(struct renumbering *renumbering);
void renumbering_send_to(struct renumbering *renumbering, struct sink *output);

/* Brings the period's names, types and phases up to date. */
void renumbering_sync(struct renumbering *renumbering);

/*
 * The live catalog's functions that no event has referred to since the last call but one, and that
 * are on no stack. They are the set's keys, and the caller frees it. Call it as a period ends.
 */
struct map renumbering_find_idle(struct renumbering *renumbering);

void renumbering_free(struct renumbering *renumbering);

#endif
