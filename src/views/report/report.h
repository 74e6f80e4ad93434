/* The flat profile as `sonde report` shows it: rows, groups of rows, and what aspects add. */
#ifndef VIEWS_REPORT_REPORT_H
#define VIEWS_REPORT_REPORT_H

#include "analysis/stats/wilson.h"
#include "analysis/tree/flat.h"
#include "views/report/report_section.h"

/* The rows of the whole profile, or of one thread, process or phase. */
struct report_part {
    char *title;       /* null for the whole */
    const char *phase; /* or null */
    uint32_t thread;   /* its first; unless it is the whole or a phase */
    enum grouping grouping;

    const struct profile *profile;
    const report_section_list *sections; /* which heard the same events as the profile */
    row_list rows;
    uint64_t total;
    double effective_samples;
};

struct report {
    enum row_order order;
    uint64_t limit; /* on each part's rows; 0 for none */
    bool is_grouped;

    struct report_part whole;
    VECTOR(struct report_part) groups;
};

/* Set the first three members first. If it is grouped, it takes the groups of the profile's tree.
 */
void report_fill(struct report *report, const struct profile *profile,
                 const report_section_list *sections);

/* Adds a group, from a profile of that phase alone. All three must outlive the report. */
void report_add_phase(struct report *report, const char *name, const struct profile *profile,
                      const report_section_list *sections);

void report_free(struct report *report);

/* How many of a part's rows the limit lets through. */
size_t report_shown(const struct report *report, const struct report_part *part);

/* Sources that count some calls and sample the time know nothing of the other calls. */
bool report_knows_calls(const struct track_type *type, const struct row *row);

/* Returns false unless the row's share was sampled. */
bool report_interval(const struct report_part *part, const struct row *row,
                     struct interval *interval);

/* "name", "module", "file", "line", "address" and "inferred". */
void report_put_function(struct json *json, const struct catalog *catalog, uint32_t function);

/* The formats. */
bool report_table(const struct report *report, const struct output *output, struct error *error);
bool report_json(const struct report *report, const struct output *output, struct error *error);
bool report_csv(const struct report *report, const struct output *output, struct error *error);
bool report_pcsampl(const struct report *report, const struct output *output, struct error *error);
bool report_gprof(const struct report *report, const struct output *output, struct error *error);

#endif
