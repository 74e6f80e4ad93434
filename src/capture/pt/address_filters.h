/* The addresses that options name: ranges to filter by, and triggers. */
#ifndef CAPTURE_PT_ADDRESS_FILTERS_H
#define CAPTURE_PT_ADDRESS_FILTERS_H

#include "capture/pt/pmu.h"
#include "symbols/image_cache.h"

struct pt_finder {
    struct image_cache *images;
    const char *program; /* where a symbol is looked for first, before the kernel; or null */
};

/* The text for PERF_EVENT_IOC_SET_FILTER, for the caller to free; null if there are no ranges. */
bool pt_address_filter(const struct pt_finder *finder, const struct pt_settings *settings,
                       char **filter, struct error *error);

/*
 * An event that writes a sample, with its own id first, whenever a place is reached. If it sets
 * `*path`, the attributes point to that, and the caller frees it.
 */
bool pt_address_trigger(const struct pt_finder *finder, const char *text,
                        struct perf_event_attr *attributes, char **path, struct error *error);

#endif
