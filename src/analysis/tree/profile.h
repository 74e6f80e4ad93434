/* A call tree made ready to show: the probes' cost taken out, totals summed, children in order. */
#ifndef ANALYSIS_TREE_PROFILE_H
#define ANALYSIS_TREE_PROFILE_H

#include "analysis/tree/tree.h"

struct path {
    uint64_t self;
    uint64_t total;
    uint64_t clamped;     /* here and below: cost that was due, and not taken out */
    uint32_t first_child; /* the largest, or NO_NODE */
    uint32_t next_sibling;
};

struct profile {
    const struct tree *tree;
    const struct catalog *catalog;
    const struct track_type *type;
    const struct track_choice *choice; /* of that type; for whoever shows the profile to set */
    struct path *paths;                /* by node */

    uint64_t total; /* the sum of every `self` */
    uint64_t subtracted;
    uint64_t clamped;  /* more that was due, from paths that had no time left to give */
    double probe_cost; /* for one event; 0 if not calibrated */

    uint64_t samples;
    uint64_t weight; /* of them all, in the weight unit */

    /* As it would be with no groups; null unless subtracting the probes' cost makes that matter. */
    struct profile *merged;

    /* If it is united from the tracks of an adaptive recording, it owns its tree. */
    bool is_adaptive;
    uint64_t probe_time;      /* in the timed calls, whether or not it was subtracted */
    struct map unknown_calls; /* a set of functions, such as those with no probes */
};

/* The tree must not change while the profile is in use. */
void profile_compute(struct profile *profile, const struct tree *tree);
void profile_free(struct profile *profile);

/* Whether its time is from samples, and the lengths of its calls from probes. */
static inline bool profile_has_elapsed(const struct profile *profile)
{
    return profile->is_adaptive && track_type_is_sampled(profile->type);
}

/* The unit of the lengths of calls, and of the probes' cost. */
static inline enum unit profile_call_unit(const struct profile *profile)
{
    return profile->is_adaptive ? profile->choice->adaptive.timed->unit : profile->type->unit;
}

/* Where it has elapsed times: the probes' cost in them, for each unit of sampled time. */
static inline double profile_probe_ratio(const struct profile *profile)
{
    return profile->weight ? (double)profile->probe_time / (double)profile->weight : 0;
}

/* Whether a function's nodes have all of its calls between them. */
bool profile_knows_calls(const struct profile *profile, uint32_t function);

/* Whether a node's `calls` means anything. */
bool profile_knows_path_calls(const struct profile *profile, uint32_t node);

/* The name of a thread, a process or everything, for the caller to free. */
char *profile_group_label(const struct profile *profile, const struct tree_group *group);

/* Visits the paths under a root, each before and after its children, without recursion. */
struct walk {
    const struct profile *profile;
    uint32_t root;
    uint32_t node;
    size_t depth;    /* 1 for a child of the root */
    bool is_leaving; /* setting it on the way in skips the children, and the way out */
};

static inline struct walk walk_start(const struct profile *profile, uint32_t root)
{
    return (struct walk){.profile = profile, .root = root, .node = root};
}

bool walk_next(struct walk *walk);

static inline const struct tree_node *walk_node(const struct walk *walk)
{
    return &walk->profile->tree->nodes.items[walk->node];
}

static inline const struct path *walk_path(const struct walk *walk)
{
    return &walk->profile->paths[walk->node];
}

#endif
