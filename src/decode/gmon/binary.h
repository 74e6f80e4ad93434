/* gmon.out names no program, and has no build id. This is what can still be told about that. */
#ifndef DECODE_GMON_BINARY_H
#define DECODE_GMON_BINARY_H

#include "decode/gmon/parse.h"
#include "model/recording.h"
#include "symbols/image_cache.h"

/*
 * Fits the file and the given symbols together: widens 32-bit addresses for a 64-bit target, moves
 * those that have a base of their own, and lets a list's last function run to the histogram's end.
 * Fails if they are of different programs.
 */
bool binary_match(struct gmon_file *file, const char *path, struct image_cache *images,
                  struct diagnostics *diagnostics, struct error *error);

#endif
