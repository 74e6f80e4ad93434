/*
 * What a waker was doing during the wait that it ended, and so on from waker to waker.
 *
 * Each track has a history: pieces of time, each with the chain that explains it. When a wait ends,
 * it takes over the waker's pieces for its own time, with its group put before their chains. So
 * intervals must be added in order of their ends.
 */
#ifndef ANALYSIS_WAITS_CHAINS_H
#define ANALYSIS_WAITS_CHAINS_H

#include "base/map.h"

#include <stdbool.h>

#define LONGEST_CHAIN 8

/* A group waited while its waker was in `next`. The first chain is the empty one. */
struct chain {
    uint32_t group;
    uint32_t next;
    uint32_t length;
    uint64_t time;       /* of the group's selected waits */
    uint64_t whole_time; /* of all of them */
};

/* All zero is an empty one. */
struct wait_chains {
    VECTOR(struct chain) all;
    struct map by_parts;
    VECTOR(struct track_history) histories;
    id_list live; /* the tracks that have begun and not ended, and some that have ended */
    id_list ended;
    size_t forgotten; /* of those */
    id_list by_group; /* once it has finished: the chains that have selected time */

    /* Whether two groups queue for one lock. The second's turn in the queue is then passed over. */
    bool (*share_lock)(const void *context, uint32_t group, uint32_t other);
    const void *context;
};

struct chain_interval {
    uint32_t track;
    uint32_t group;
    uint64_t start;
    uint64_t end;
    bool is_selected;
    uint32_t waker;         /* 1 + its track, or 0 */
    uint32_t waker_running; /* the group of its running */
};

void chains_add(struct wait_chains *chains, const struct chain_interval *interval);

/* Nothing is known of a track up to this time. */
void chains_skip(struct wait_chains *chains, uint32_t track, uint64_t time);
void chains_end_track(struct wait_chains *chains, uint32_t track);

/* One node of a tree of the chains that start with a group. */
struct chain_step {
    uint32_t group;
    uint32_t depth; /* 1 for what the group's wakers did */
    uint64_t time;
};

typedef VECTOR(struct chain_step) chain_step_list;

/* After the last interval. Frees the histories. */
void chains_finish(struct wait_chains *chains);

/* Depth first, and the longest first among siblings. The caller frees the list. */
chain_step_list chains_steps(const struct wait_chains *chains, uint32_t group);

void chains_free(struct wait_chains *chains);

#endif
