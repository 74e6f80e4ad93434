/* What a perf.data file says of itself: in its header or, in the pipe form, in records. */
#ifndef DECODE_PERF_DATA_HEADER_H
#define DECODE_PERF_DATA_HEADER_H

#include "base/map.h"
#include "base/units.h"
#include "decode/perf/record.h"
#include "model/catalog.h"

enum perf_feature {
    PERF_FEATURE_BUILD_IDS = 2,
    PERF_FEATURE_RELEASE = 4,
    PERF_FEATURE_ARCHITECTURE = 6,
    PERF_FEATURE_EVENT_NAMES = 12,
    PERF_FEATURES = 64,
};

/* All zero is an empty one. */
struct perf_header {
    VECTOR(struct perf_event_attr *) events;
    struct map event_ids;            /* to the attributes */
    VECTOR(struct module) build_ids; /* the kernel's path is "[kernel.kallsyms]" */
    struct map given_names;          /* from an event's attributes, as records have named it */
    struct map tracepoint_names;     /* by number */
    byte_buffer features[PERF_FEATURES];
    struct time_range recorded; /* the file's dates; see file_identity.h */
};

/* Adds an event from its attributes, of any version, and its ids. False past the limit. */
bool perf_header_add_event(struct perf_header *header, struct bytes attributes, struct bytes ids);

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct bytes contents);

/* Takes in a record that describes events, features or build ids. False if it is of another type.
 */
bool perf_header_take(struct perf_header *header, const struct perf_record *record);

/* Sets the record's attributes. */
void perf_header_attribute(const struct perf_header *header, struct perf_record *record);

/* A feature that is one text, such as the release; or null. */
const char *perf_header_text(const struct perf_header *header, enum perf_feature feature);

/* Such as "cycles:u", for the caller to free. If the file does not say, the attributes do. */
char *perf_header_event_name(const struct perf_header *header, size_t index);

/* Whether a user's word picks the event: by its name, or by its place from 1. */
bool perf_header_event_matches(const struct perf_header *header, size_t index, const char *wanted);

void perf_header_free(struct perf_header *header);

#endif
