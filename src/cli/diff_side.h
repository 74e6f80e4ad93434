/* Reads one recording into a side of a comparison, for `sonde diff` and `sonde view --before`. */
#ifndef CLI_DIFF_SIDE_H
#define CLI_DIFF_SIDE_H

#include "cli/reading.h"
#include "views/report/diff.h"

struct diff_side_plan {
    enum side_index side;
    const char *name; /* what messages call the recording */
    bool skips_incomplete;

    /* Whether the recording's warning with this code is passed on. If null, all of them are. */
    bool (*is_worth_saying)(const void *context, const char *code);
    const void *context;
};

/* Reads the files that the input has now, with its filters, as one run of that side. */
bool diff_side_read(struct diff *diff, struct reading *reading, const struct diff_side_plan *plan,
                    struct error *error);

#endif
