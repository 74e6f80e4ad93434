/* The flat profile: one row a function. */
#ifndef ANALYSIS_TREE_FLAT_H
#define ANALYSIS_TREE_FLAT_H

#include "analysis/tree/profile.h"

struct row {
    uint32_t function;
    uint64_t calls;
    uint64_t self;
    uint64_t total;     /* counts a recursive stretch once */
    uint64_t durations; /* the sum over all calls, so nested ones count again */
    uint64_t elapsed;   /* the same as `total`, but by the probes where that is from samples */
    uint64_t timed;     /* calls whose start and end were both seen */
    uint64_t min;       /* of those */
    uint64_t max;
    uint64_t clamped; /* the probes' cost that was due from `durations`, and not taken out */
    uint64_t samples;
    double squared_samples; /* see tree_squared_samples() */
    bool knows_calls;
    bool is_counted;  /* its calls were counted, and not timed */
    bool has_results; /* it is something like a system call, with no probe of its own */
};

typedef VECTOR(struct row) row_list;

enum row_order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_CALLS,
    ORDER_MEAN,
    ORDER_MIN,
    ORDER_MAX,
    ORDER_NAME,
    ORDER_ELAPSED,
};

#define ROW_ORDER_CHOICES "self|total|calls|mean|min|max|name|elapsed"

/* The rows under one root of the tree, or under all if that is NO_NODE. The caller frees them. */
row_list flat_rows(const struct profile *profile, uint32_t root);

/* The rows whose names match a pattern, largest total first. If none does, it says what is near. */
bool flat_find(const struct profile *profile, const char *pattern, row_list *rows,
               struct error *error);

/* Names go up, and figures down. */
void flat_sort(row_list *rows, enum row_order order, const struct catalog *catalog);

struct name_total {
    char *name;
    uint64_t self;
};

typedef VECTOR(struct name_total) name_total_list;

/*
 * Functions of one name added up, with what is inlined in them; largest first. The caller frees the
 * list and the names.
 */
name_total_list flat_by_name(const struct profile *profile);

/* Whether tracks of this type time each call of a function with probes. */
bool flat_has_probes(const struct track_type *type);

/* Whether its total has calls whose start or end was not seen, which its extremes lack. */
bool row_has_partial_calls(const struct row *row);

/* False if no call was timed, or if such calls take so much of the total that nothing tells it. */
bool row_knows_mean(const struct row *row);

double row_mean(const struct row *row);

/* Whether its calls lasted far longer than the samples show it running. */
bool row_is_mostly_idle(const struct row *row, const struct profile *profile);

/* Whether the function's own work costs less than the two probes that measure a call of it. */
bool row_is_cheaper_than_probe(const struct row *row, const struct profile *profile);

#endif
