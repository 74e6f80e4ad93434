/* Any stream that is not live, as a .sonde file. */
#ifndef FILE_TRANSCODE_H
#define FILE_TRANSCODE_H

#include "model/stream.h"

/* Reads the stream to its end. `show_progress` may be null. */
bool transcode(struct stream *stream, int descriptor, const char *path,
               void (*show_progress)(double fraction), struct error *error);

/*
 * Takes over the stream, and returns the same events by way of a temporary file: with the catalog
 * whole before the first step, and the threads in order of time.
 */
struct stream *transcode_and_reopen(struct stream *stream, const char *name, struct error *error);

#endif
