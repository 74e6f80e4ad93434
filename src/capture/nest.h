/*
 * Puts a thread's system calls among its calls, as leaves, so that one stack has both. They come as
 * two tracks on one time axis: the host, and the guest. A guest track begins with a tick when its
 * thread does, and ends with one when the thread ends or runs another program.
 */
#ifndef CAPTURE_NEST_H
#define CAPTURE_NEST_H

#include "base/units.h"
#include "model/stream.h"

/*
 * A system call that no later event of its host has placed is held this long. The host may be yet
 * to begin, or its probe may have been waiting for the recorder, which it says only afterwards.
 */
#define NEST_GRACE_TIME (250 * MILLISECOND)

struct nest;

/* Null if the catalog has no tracks to nest. Otherwise the host's type gains HAS_RESULTS. */
struct nest *nest_create(struct catalog *catalog);

/* Takes batches of any track. Those that have to wait are passed on by nest_advance(). */
struct sink *nest_sink(struct nest *nest, struct sink *output);

/*
 * Passes on the hosts' events up to one time, by which the
 * guests have delivered all theirs; and the guests' up to another, by which the hosts have.
 */
bool nest_advance(struct nest *nest, uint64_t hosts_until, uint64_t guests_until,
                  struct error *error);

/* Passes on the rest. */
bool nest_finish(struct nest *nest, struct error *error);

void nest_free(struct nest *nest);

#endif
