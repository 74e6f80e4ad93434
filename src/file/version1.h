/*
 * What format version 1 left to context. It had one profile entry instead of types of track, a
 * thread's id was that of its one track, and details did not say what they were. Gaps, warnings
 * and metadata were only texts, so this is the one place that knows any by its wording.
 */
#ifndef FILE_VERSION1_H
#define FILE_VERSION1_H

#include "base/bytes.h"
#include "model/event.h"
#include "model/recording.h"

/* The fields of a profile entry. A later one replaces an earlier. */
void version1_set_profile(struct catalog *catalog, const char *source, enum unit unit,
                          unsigned capabilities, enum unit weight_unit, enum unit sample_clock);

/* Gives a thread that has just been read its track. */
void version1_set_track(struct catalog *catalog, uint32_t thread, uint32_t probe_cost);

/* These read an entry's text, and give it a code and fields where something acts on them. */
struct message version1_read_gap(struct bytes *fields);
struct message version1_read_warning(struct bytes *fields);
struct message version1_read_metadata(struct bytes *fields);

/* Once the whole catalog has been read. */
void version1_finish(struct catalog *catalog);

enum detail_type version1_detail_type(enum track_kind track, unsigned event, size_t value_count);

#endif
