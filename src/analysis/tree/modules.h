/* A profile's time by program and library. */
#ifndef ANALYSIS_TREE_MODULES_H
#define ANALYSIS_TREE_MODULES_H

#include "analysis/tree/profile.h"

/* Builds that have one path are one module here. */
struct module_sum {
    const char *path; /* the catalog's; null for the functions that have no module */
    uint64_t self;
    uint64_t total; /* with what it calls; a stretch in which it is entered again counts once */
    uint32_t nesting;
};

struct module_sums {
    VECTOR(struct module_sum) modules;
    id_list indexes; /* by function: 1 + its place among those, or 0 if it has no row */
};

struct module_sums module_sums_of(const struct profile *profile);
void module_sums_free(struct module_sums *sums);

#endif
