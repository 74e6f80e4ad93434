/*
 * Shortens names to fit a terminal. What is left out becomes "...": first what is in brackets, from
 * the deepest outwards, and then the outer scopes. The words in which a name first differs from
 * others that end like it stay, as in "std::sort<...Order...>(...)".
 */
#ifndef VIEWS_RENDER_SHORT_NAMES_H
#define VIEWS_RENDER_SHORT_NAMES_H

#include "model/catalog.h"

/* The names that are to be told apart. All zero has none. */
struct short_names {
    VECTOR(struct known_name) known;
    size_t functions; /* how many of a catalog's it has */
    bool is_sorted;
};

/* Names here are escaped already. */
void short_names_add(struct short_names *names, const char *name);

/* For the caller to free. It is whole if it fits, or if the width is 0. */
char *short_names_fit(struct short_names *names, const char *name, size_t width);

/* The same for a name that is not escaped yet, which is told apart from all of a catalog's. */
char *short_names_fit_among(struct short_names *names, const struct catalog *catalog,
                            const char *name, size_t width);

void short_names_free(struct short_names *names);

#endif
