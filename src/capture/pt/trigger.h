/* A breakpoint or a uprobe that tells the recorder when a place is first reached. */
#ifndef CAPTURE_PT_TRIGGER_H
#define CAPTURE_PT_TRIGGER_H

#include "capture/perf_event/rings.h"
#include "capture/pt/address_filters.h"

/* All zero is one that never fires. */
struct pt_trigger {
    bool is_set;
    struct perf_event_attr attributes;
    char *path; /* of a uprobe's file; else null */
    perf_event event;
    struct perf_rings rings;
};

bool pt_trigger_set(struct pt_trigger *trigger, const struct pt_finder *finder, const char *place,
                    struct error *error);

/* It begins at the target's exec if `is_held`, or else once enabled. Its rings wake their readers.
 */
bool pt_trigger_arm(struct pt_trigger *trigger, struct perf_target target, bool is_held,
                    struct error *error);

/* True once only: a function that is called often would otherwise never let the program run. */
bool pt_trigger_has_fired(struct pt_trigger *trigger);

void pt_trigger_free(struct pt_trigger *trigger);

#endif
