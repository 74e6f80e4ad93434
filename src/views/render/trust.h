/* How far a profile can be trusted, put the same way in every view. */
#ifndef VIEWS_RENDER_TRUST_H
#define VIEWS_RENDER_TRUST_H

#include "analysis/tree/profile.h"
#include "views/render/json.h"
#include "views/render/output.h"

struct caveat {
    struct message message;
    const char *remedy; /* or null */
};

typedef VECTOR(struct caveat) caveat_list;

/* The recording's gaps and warnings, in words. */
caveat_list trust_caveats(const struct catalog *catalog);
void trust_free_caveats(caveat_list *caveats);

/* What was done about the probes' cost, for the caller to free; null if there were no probes. */
char *trust_describe_cost(const struct profile *profile);

/* How long threads were preempted, for the caller to free; null unless it was enough to matter. */
char *trust_describe_preemption(const struct catalog *catalog);

/* That samples are weighed, for the caller to free; null if their periods do not matter. */
char *trust_describe_periods(const struct profile *profile);

/* What to know of the totals if they are not simply measured; or else null. */
const char *trust_describe_totals(const struct track_type *type);

/* Which of an adaptive profile's figures are exact and which sampled; null for any other. */
const char *trust_describe_adaptive(const struct track_choice *choice);

/* How to read the calls along an adaptive profile's paths; null for any other. */
const char *trust_describe_placing(const struct track_choice *choice);

/* Which tracks are shown, for the caller to free; null if there is only one kind. */
char *trust_describe_tracks(const struct track_choice *choice);

/* The last as a line, or the last two, if there is anything to say. */
void trust_print_tracks(const struct track_choice *choice, const struct output *output);
void trust_print_totals(const struct profile *profile, const struct output *output);

/* Those, and what a view of paths or callers adds. */
void trust_print_paths(const struct profile *profile, const struct output *output);

/* "track", "shown_tracks", "available_tracks" and "adaptive". */
void trust_put_tracks(struct json *json, const struct track_choice *choice);

/* "warnings" and "diagnostics". */
void trust_put_warnings(struct json *json, const struct diagnostics *diagnostics);

/* "facts" and "metadata". */
void trust_put_metadata(struct json *json, const struct metadata *metadata);

/* "source", "unit", the tracks, "complete", "gaps", "lost", "gap_list" and "warnings". */
void trust_put_catalog(struct json *json, const struct catalog *catalog,
                       const struct track_choice *choice);

/* Those, and "total", "samples", "estimated", "callers_known", and the probes' cost. */
void trust_put_profile(struct json *json, const struct profile *profile);

#endif
