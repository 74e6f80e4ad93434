/* A Landlock ruleset: it denies every access to files that the kernel can, but for its grants. */
#ifndef BENCH_RULESET_H
#define BENCH_RULESET_H

#include "base/vector.h"

#define MOST_LAYERS 16 /* the kernel's limit */
#define MOST_RULES 100000

struct ruleset {
    text_list grants; /* each is PATH:RIGHTS */
    uint64_t layers;  /* each has all the rules */
    uint64_t rules;   /* if there are fewer grants, the rest are for the scratch folder's fillers */
};

/* The version of Landlock's interface, or 0 with an error. */
int ruleset_abi(struct error *error);

/* Judges the grants' spelling, and that their paths exist. */
bool ruleset_check(const struct ruleset *ruleset, struct error *error);

/* Whether a grant lets files be read in this folder, whose path has no symbolic links. */
bool ruleset_lets_read(const struct ruleset *ruleset, const char *folder);

/* Binds the calling thread, and all that it starts, for good. */
bool ruleset_enforce(const struct ruleset *ruleset, const char *scratch, struct error *error);

#endif
