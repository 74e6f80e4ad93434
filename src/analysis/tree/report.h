/* The flat profile as `sonde report`, `top` and the page show it: rows, and groups of rows. */
#ifndef ANALYSIS_TREE_REPORT_H
#define ANALYSIS_TREE_REPORT_H

#include "analysis/tree/flat.h"
#include "analysis/tree/supplements.h"

/* The rows of the whole profile, or of one thread, process, phase or module. */
struct report_part {
    char *title;       /* null for the whole */
    const char *phase; /* or null */
    uint32_t thread;   /* its first; if it is a thread or a process */
    enum grouping grouping;

    bool is_module;
    const char *module_path; /* null for the functions that have none */
    uint64_t inclusive;      /* a module's total, with what it calls in others */

    const struct profile *profile;
    const struct supplements *supplements; /* which heard the same events as the profile */
    row_list rows;
    size_t shown; /* how many of them the limit lets through */
    uint64_t total;
    uint64_t calls;
    bool has_durations;
    double effective_samples;
};

struct report {
    enum row_order order;
    uint64_t limit; /* on each part's rows; 0 for none */
    bool is_grouped;

    struct report_part whole;
    VECTOR(struct report_part) groups;
};

/* Set the first three members first. A grouped report takes the groups of the profile's tree. */
void report_fill(struct report *report, const struct profile *profile,
                 const struct supplements *supplements);

/* Adds a group, from a profile of that phase alone. All three must outlive the report. */
void report_add_phase(struct report *report, const char *name, const struct profile *profile,
                      const struct supplements *supplements);

/* Adds a group for each module, after report_fill(). */
void report_add_modules(struct report *report);

void report_free(struct report *report);

/* Null unless the row's function has results. */
const struct latency *report_latency(const struct report_part *part, const struct row *row);

/* The least duration that this many in a hundred of a row's calls did not exceed; or NAN. */
double report_percentile(const struct report_part *part, const struct row *row, unsigned percent);

/* The rows whose calls have results, and at least this many durations. The caller frees the list.
 */
row_list report_timed_rows(const struct report_part *part, uint64_t fewest);

/* The rows that are cheaper than their probes, most calls first. The caller frees the list. */
row_list report_cheap_rows(const struct report_part *part);

/* The rows that are shown, with all that is known of each. */
struct result report_query(const struct report_part *part);

/* A row for each group of report_add_modules(), for a table. */
struct result report_query_modules(const struct report *report);

/* As report_query(), for a table of calls that have results, which shows their errors and spread.
 */
struct result report_query_latencies(const struct report_part *part, const struct row *rows,
                                     size_t count);

#endif
