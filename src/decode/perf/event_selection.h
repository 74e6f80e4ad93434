/* Which of a perf.data file's events to show. */
#ifndef DECODE_PERF_EVENT_SELECTION_H
#define DECODE_PERF_EVENT_SELECTION_H

#include "decode/format.h"
#include "decode/perf/data_file.h"

/* All zero is an empty one. */
struct event_selection {
    id_list events; /* indexes in the header: one event, or one for each kind of core */
    char *name;     /* of them all */
    char *counts;   /* the same without modifiers */
    message_list warnings;
};

/*
 * Takes the event that --perf-event names, or else the one with the most samples. That takes a pass
 * over a file that has several. Free the selection whether or not this succeeds.
 */
bool event_selection_make(struct event_selection *selection, const struct format_input *input,
                          struct error *error);
void event_selection_free(struct event_selection *selection);

#endif
