/* How far a recording can be trusted: its gaps and warnings. Any thread may add to them. */
#ifndef MODEL_DIAGNOSTICS_H
#define MODEL_DIAGNOSTICS_H

#include "base/error.h"
#include "base/vector.h"

#include <pthread.h>

/* All the gaps of one cause. */
struct gap {
    char *cause;
    char *remedy;
    uint64_t count;
    uint64_t lost; /* events known to be missing */
};

struct diagnostics {
    pthread_mutex_t lock;
    VECTOR(struct gap) gaps;
    text_list warnings;
    bool is_cut;
    uint64_t changes; /* counts them, for writers */
};

void diagnostics_free(struct diagnostics *diagnostics);

/* Adds to the gaps of this cause. */
void diagnostics_add_gaps(struct diagnostics *diagnostics, const char *cause, const char *remedy,
                          uint64_t count, uint64_t lost);

/* For a decoder, which is about to find again the gaps that were seen while recording. */
void diagnostics_forget_gaps(struct diagnostics *diagnostics, const char *cause);

/* Withdraws the warnings that start with this text. */
void diagnostics_forget_warnings(struct diagnostics *diagnostics, const char *start);

/* A warning that is there already is not repeated. */
PRINTF_LIKE(2) void diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...);

/* Whether there is room for one more than `count` things. If not, a warning names the limit. */
bool diagnostics_check_limit(struct diagnostics *diagnostics, uint64_t count, uint64_t limit,
                             const char *things);

/* The sums over all causes. Only `count` and `lost` are set. */
struct gap diagnostics_all_gaps(const struct diagnostics *diagnostics);

/* Whether it has no gap, and was not cut. */
bool diagnostics_is_complete(const struct diagnostics *diagnostics);

#endif
