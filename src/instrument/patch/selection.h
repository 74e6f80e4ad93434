/* Which of a binary's functions are patched: by the user's patterns, and for the agent's needs. */
#ifndef INSTRUMENT_PATCH_SELECTION_H
#define INSTRUMENT_PATCH_SELECTION_H

#include "instrument/patch/plan.h"
#include "symbols/exclusion.h"

/* GLOB[@MODULE] */
struct patch_pattern {
    const char *text;
    char *glob;
    const char *module; /* or null */
    bool has_found_module;
    bool has_matched;

    /* Of --args; see values.h. */
    bool wants_values;
    const char *specification; /* or null */
    char *own_text;
};

typedef VECTOR(struct patch_pattern) patch_pattern_list;

/* The texts must outlive the patterns, which are to be freed whether or not this succeeds. */
bool patch_patterns_parse(patch_pattern_list *patterns, const text_list *texts,
                          struct error *error);
void patch_patterns_free(patch_pattern_list *patterns);

/* Whether it takes all functions, with a name or without. */
bool patch_pattern_is_everything(const struct patch_pattern *pattern);

/* Whether its module is the file at this path. */
bool patch_pattern_names_module(const struct patch_pattern *pattern, const char *path);

bool patch_pattern_matches_in(const struct patch_pattern *pattern, const struct image *image);

struct patch_selection {
    VECTOR(struct patch_pattern *) patterns;
    const struct exclusions *exclusions;
    bool takes_probed; /* the functions that have compiled-in probes */
    bool watches_loader;
};

/* Whether there is anything to patch in it, which takes no reading of its code. */
bool patch_selection_concerns(const struct patch_selection *selection, const struct image *image);

/* Lists the functions in an empty plan. Each that is to make events has 1 for its code. */
void patch_selection_choose(const struct patch_selection *selection, const struct code_map *map,
                            struct patch_plan *plan);

/* Fails for a binary whose runtime goes by the addresses of its own code. */
bool patch_check_runtime(const struct image *image, struct error *error);

#endif
