/* `sonde waits`, as text and as JSON. */
#ifndef VIEWS_REPORT_WAITS_H
#define VIEWS_REPORT_WAITS_H

#include "analysis/waits/wait_profile.h"
#include "views/render/output.h"

struct waits_view {
    const struct wait_profile *waits; /* finished */
    const struct track_choice *choice;
    bool shows_idle;
    uint64_t limit;    /* 0 for none */
    bool omits_slight; /* in a table: groups that have a negligible share */
};

void waits_print(const struct waits_view *view, const struct output *output);

/* What it starts with for the tasks of an RTOS: a row for each, and what the source cannot tell. */
void waits_print_tasks(const struct waits_view *view, const struct output *output);

void waits_json(const struct waits_view *view, const struct output *output);

/*
 * One line on a group and the end of its main chain, for the caller to free, as in "worker (4
 * threads) blocked on a lock in flush for 1.2 s, while worker was asleep in save".
 */
char *waits_describe(const struct wait_profile *waits, const struct wait_group *group);

#endif
