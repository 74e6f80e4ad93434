/* `sonde diff`: what changed between two sets of runs. */
#ifndef VIEWS_REPORT_DIFF_H
#define VIEWS_REPORT_DIFF_H

#include "analysis/tree/stopping.h"
#include "views/render/output.h"

/* How `--run` recorded the sides. */
struct diff_session {
    const char *source; /* with its options */
    enum stop_reason stopped_by;
    uint64_t elapsed;
    double precision; /* that was aimed for, in percent; or NAN */
};

struct diff_view {
    const struct diff *diff;
    const char *names[SIDES];
    uint64_t limit; /* on the rows; 0 for none */

    const struct diff_session *session; /* null for recorded files; otherwise names are commands */
    const struct gate *gate;            /* null if there is neither a limit nor a function */
    const struct gate_outcome *outcome; /* with no gate, that of the total; may then be null */
};

void diff_table(const struct diff_view *view, const struct output *output);
void diff_json(const struct diff_view *view, const struct output *output);
void diff_markdown(const struct diff_view *view, const struct output *output);

/* What the intervals rest on, in a sentence or two. */
const char *diff_describe_evidence(const struct diff *diff);

/* "+5.0% (+3.1% to +6.9%): grew", for the caller to free. */
char *diff_describe_total(const struct diff *diff);

/* How many pairs were run and why no more, for the caller to free. It needs a session. */
char *diff_describe_session(const struct diff_view *view);

/* A flame graph of the side after, coloured by each path's change of self. */
void diff_flame(const struct diff_view *view, const struct output *output);

#endif
