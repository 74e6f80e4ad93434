/* Where a live source's events go: straight to a file, or first into a ring or a call tree. */
#ifndef CAPTURE_DESTINATION_H
#define CAPTURE_DESTINATION_H

#include "base/options.h"
#include "capture/snapshot_trigger.h"
#include "capture/tally.h"
#include "file/writer.h"
#include "model/tee.h"
#include "os/outfile.h"

struct destination_plan {
    const char *path;
    uint64_t max_size;  /* or 0 */
    uint64_t ring_size; /* or 0 */
    uint64_t min_time;  /* or 0 */
    text_list snapshot_conditions;
    uint64_t max_snapshots; /* for those; 0 for the usual number */
    bool is_summary;
    bool is_transient; /* only snapshots are kept, and `path` only names them */
};

struct destination {
    struct destination_plan plan;
    struct catalog *catalog;
    struct sink *sink;
    struct tally tally; /* of all that it was given, unless it is a summary */

    struct long_calls *long_calls; /* or null */
    struct snapshot_trigger trigger;

    struct outfile file;
    struct writer writer;
    struct packer *packer;                 /* null for a summary */
    struct ring *ring;                     /* or null */
    VECTOR(struct tree *) trees;           /* of a summary, by type of track */
    struct tee tee;                        /* of a summary: the trees, and whoever else joins */
    struct stored_summary *stored_summary; /* or null */
    uint64_t stopping_size;                /* or 0 */
    bool has_stopped;                      /* the source, at that size */
    unsigned snapshots;
    struct yield_hook yield_hook; /* runs between slices of compressing and writing */
};

/* Whether it goes by how long each call took. */
static inline bool destination_judges_calls(const struct destination_plan *plan)
{
    return plan->min_time || plan->snapshot_conditions.count;
}

/* A failure is wrong usage. */
bool destination_check(const struct destination_plan *plan, struct error *error);

/* Whether the source that has put its types in the catalog can give what the plan needs. */
bool destination_check_source(const struct destination_plan *plan, const struct catalog *catalog,
                              struct error *error);

/* Opens the file, which has no name yet. Free the destination whether or not this succeeds. */
bool destination_open(struct destination *destination, const struct destination_plan *plan,
                      struct error *error);

/* Starts the file, and sets `sink`. */
bool destination_begin(struct destination *destination, struct catalog *catalog,
                       struct error *error);

/* Gives the file its name, keeping the previous recording as .old. Only the first call acts. */
bool destination_publish(struct destination *destination, struct error *error);

/* Whether to stop the source now, while --max-size leaves room for the rest of every track. */
bool destination_should_stop(struct destination *destination);

/* Writes what is pending, so that little is lost if the recorder is killed. */
bool destination_sync(struct destination *destination, struct error *error);

/* Saves all so far as the next free numbered file. Returns its name, for the caller to free. */
char *destination_snapshot(struct destination *destination, struct error *error);

/* Writes the rest and ends the file. */
bool destination_finish(struct destination *destination, struct error *error);

void destination_free(struct destination *destination);

#endif
