/* --group NAME=GLOB: which group a function is in, and the function that stands for a group. */
#ifndef INPUT_FILTERS_GROUPS_H
#define INPUT_FILTERS_GROUPS_H

#include "input/filters/filter.h"

/* Checks that each is NAME=GLOB. A failure is wrong usage. */
bool groups_check(const text_list *groups, struct error *error);

/* The name of the first group that a function is in, for the caller to free; or null. */
char *groups_name_of(const struct filter *filter, const struct catalog *catalog, uint32_t function);

/*
 * The function that stands for a member of the named group, which is added if the catalog lacks it.
 * A group's system calls get one of their own, as only they have results.
 */
uint32_t groups_reach_function(struct catalog *catalog, const char *name, uint32_t member);

#endif
