/*
 * Several live sources as one, on one time axis: that of the first, which leads. The events of the
 * others, which follow, are moved onto it. Each keeps its own tracks, in the catalog that they
 * share.
 */
#ifndef CAPTURE_JOIN_H
#define CAPTURE_JOIN_H

#include "capture/source.h"

typedef VECTOR(struct capture *) capture_list;

/*
 * Takes over the captures, which must each have a `now`. If one records calls and another system
 * calls, the second are put under the first. If one records calls and another samples, the second's
 * stacks are completed from the first's, and the coverage is the one that they share. A capture
 * that is alone is returned as it is.
 */
struct capture *join_open(capture_list captures, struct coverage *coverage);

#endif
