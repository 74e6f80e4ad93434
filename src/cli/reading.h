/* What the commands that read profiles share: their options, and a pass over their files. */
#ifndef CLI_READING_H
#define CLI_READING_H

#include "analysis/tree/forest.h"
#include "analysis/tree/supplements.h"
#include "cli/command.h"
#include "input/input.h"
#include "views/render/output.h"

#include <stdatomic.h>

/* One pass over the input. All zero is one that has not begun. */
struct pass {
    struct stream *stream;
    struct forest forest;
    struct profile profile;
    struct supplements supplements;
    struct sink *listener; /* hears the batches as well, if it is set before pass_fold() */
    uint64_t deadline;     /* by time_now(), after which reading fails with ERROR_LIMIT; or 0 */
    const atomic_bool *is_cancelled; /* or null; another thread may set it, to the same end */
};

struct reading {
    struct input input;
    struct output output;
    bool is_raw;
    int is_json;
    const char *subject; /* the operand before the files, for a command that takes one */
    int status;          /* the exit code if nothing fails */
    struct pass pass;    /* the first, whose gaps and warnings are shown at the end */
};

struct reading_plan {
    const struct command *command;
    const struct option_spec *options;
    void *settings;
    const char *subject; /* what the operand before the files is, as in the usage; or null */
    bool has_json;       /* it takes --format table|json */
    bool
        shows_only_totals; /* and nothing of when things happened, nor by default in which thread */
    bool has_function_rows; /* it takes --show-module */
    bool reads_one_file;
    bool has_no_filters;
    bool takes_all_tracks; /* and not the most useful, unless --track names one */
    bool reads_states;     /* and no other track */
    bool needs_file;       /* there is no default */

    /*
     * For a command that can record its own files: options that win over filters of the same name,
     * and whether they were used, in which case it takes no operand. Both may be null.
     */
    const struct option_spec *recording_options;
    bool (*makes_files)(void *settings, struct filter *filter);

    /* Judges the settings before any file is opened. A failure is wrong usage. May be null. */
    bool (*check)(void *settings, struct error *error);
    bool (*show)(struct reading *reading, void *settings, struct error *error);
};

/* Returns the exit code. */
int reading_run(const struct reading_plan *plan, char **arguments);

#define ROWS_NOT_GIVEN UINT64_MAX

/* What --limit comes to: if it is not given, a table on a terminal gets as many rows as fit. */
uint64_t reading_row_limit(uint64_t given, bool is_table);

/* Opens the files with these filters, and checks that they have all that `needs` names. */
bool pass_open(struct pass *pass, struct reading *reading, const struct filter *filter,
               unsigned needs, struct error *error);

/* Starts those that apply, for pass_fold() to feed. */
void pass_add_supplements(struct pass *pass, struct reading *reading);

/* Reads to the end, into the profile. */
bool pass_fold(struct pass *pass, const struct reading *reading, enum grouping grouping,
               struct error *error);

/* Reads to the end, into a sink. Shows progress unless `is_printing` to the same terminal. */
bool pass_drain(struct pass *pass, struct sink *sink, bool is_printing, struct error *error);

void pass_free(struct pass *pass);

#endif
