/* The names of perf events, as `perf list` spells them: "cycles:u", "cpu_atom/cycles/". */
#ifndef DECODE_PERF_EVENT_NAMES_H
#define DECODE_PERF_EVENT_NAMES_H

#include <linux/perf_event.h>
#include <stdbool.h>

/* For a file that names no events. The caller frees it. */
char *perf_event_name_from_attributes(const struct perf_event_attr *event);

/* Without modifiers or the kind of core, and in one spelling. The caller frees it. */
char *perf_event_base_name(const char *name);

/* Whether a user's word picks the event: "cycles" picks "cycles:u" and "cpu_atom/cycles/" too. */
bool perf_event_name_matches(const char *name, const char *wanted);

/* Whether these are one event, opened on each of two kinds of core. */
bool perf_event_is_on_other_core(const struct perf_event_attr *event, const char *name,
                                 const struct perf_event_attr *other, const char *other_name);

#endif
