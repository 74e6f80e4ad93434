/* Files in gzip or zstd, which are recognised by their contents. */
#ifndef OS_COMPRESSED_H
#define OS_COMPRESSED_H

#include "base/bytes.h"

/* What the names of such files end in. The last is null. */
extern const char *const compressed_suffixes[];

/* How long a name is without any of those. */
size_t compressed_stem_length(const char *name);

/*
 * If a regular file is compressed, closes it and puts in its place a nameless one that holds its
 * contents. After a failure the descriptor is still open. `path` is for messages.
 */
bool compressed_unpack(int *descriptor, const char *path, struct error *error);

/* As file_load() into an empty buffer, which gets the contents of a compressed file or pipe. */
bool compressed_load(const char *path, size_t limit, byte_buffer *contents, struct error *error);

#endif
