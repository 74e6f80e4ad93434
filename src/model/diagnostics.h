/*
 * How far a recording can be trusted: its gaps and warnings. Any thread may add to them. Functions
 * that are given a message take it over.
 */
#ifndef MODEL_DIAGNOSTICS_H
#define MODEL_DIAGNOSTICS_H

#include "model/message.h"

#include <pthread.h>

/* The codes that are acted on. Others are written out where they arise. */
#define GAP_FILE_DAMAGED "file-damaged"
#define GAP_PT_DATA_LOST "pt-data-lost"
#define GAP_PT_SIDEBAND_LOST "pt-sideband-lost"
#define GAP_SWO_DAMAGED "swo-damaged"
#define GAP_SWO_OVERFLOW "swo-overflow"
#define WARNING_CODE_UNNAMED "code-unnamed"
#define WARNING_LIST_KERNEL_ONLY "list-kernel-only"
#define WARNING_NO_SYMBOLS "no-symbols"

/* All the gaps of one cause: the same code, and the same fields. */
struct gap {
    struct message cause;
    char *remedy;
    uint64_t count;
    uint64_t lost; /* events known to be missing */
};

struct diagnostics {
    pthread_mutex_t lock;
    VECTOR(struct gap) gaps;
    message_list warnings;
    bool is_cut;
    uint64_t changes; /* counts them, for writers */
};

void diagnostics_free(struct diagnostics *diagnostics);

/* Adds to the gaps of this cause. Their entry is valid until another cause is added. */
struct gap *diagnostics_add_gaps(struct diagnostics *diagnostics, struct message cause,
                                 const char *remedy, uint64_t count, uint64_t lost);

/* Returns false if it is left out: users are not told the same thing twice, nor too many. */
bool diagnostics_add_warning(struct diagnostics *diagnostics, struct message warning);

/* Takes a code, a pattern and values, as MESSAGE() does. */
#define diagnostics_warn(diagnostics, ...) \
    diagnostics_add_warning(diagnostics, MESSAGE(__VA_ARGS__))

/*
 * Withdraws the gaps and warnings of a code, as they no longer hold or are about to be found again.
 * Warnings about one of several merged files stay.
 */
void diagnostics_forget(struct diagnostics *diagnostics, const char *code);

/* Only for a recording that is no longer being made. */
bool diagnostics_has_warning(const struct diagnostics *diagnostics, const char *code);

/* Whether there is room for one more than `count` things. If not, a warning names the limit. */
bool diagnostics_check_limit(struct diagnostics *diagnostics, uint64_t count, uint64_t limit,
                             const char *things);

/* The sums over all causes. Only `count` and `lost` are set. */
struct gap diagnostics_all_gaps(const struct diagnostics *diagnostics);

/* Whether it has no gap, and was not cut. */
bool diagnostics_is_complete(const struct diagnostics *diagnostics);

#endif
