/*
 * Lets a recording that never ends give the ids of what it has finished with to something new, so
 * that its catalog stays small. An entry that has been retired is still there, with no name. None
 * of this is for a catalog that a writer follows, nor for while a source has threads at work.
 */
#ifndef MODEL_CATALOG_REUSE_H
#define MODEL_CATALOG_REUSE_H

#include "model/catalog.h"
#include "model/message.h"

/* No more events will refer to the track. Saying so twice is harmless. */
void catalog_end_track(struct catalog *catalog, uint32_t track);

/* Takes that back, for a stage whose input still uses a track that it has ended in its output. */
void catalog_keep_track(struct catalog *catalog, uint32_t track);

/*
 * Retires the tracks that had ended by the last call, and the threads that are left with none. The
 * delay is for the sources, which may still name a thread after its last event.
 */
void catalog_retire_tracks(struct catalog *catalog);

void catalog_retire_function(struct catalog *catalog, uint32_t function);

/* Its functions go first. The warnings about it go with it. */
void catalog_retire_module(struct catalog *catalog, uint32_t module);

/* Whether a warning is about a module with this path. Only one with a field "path" can be. */
bool catalog_warning_is_about(const struct message *warning, const char *path);

#endif
