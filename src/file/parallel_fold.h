/* Folds a file's chunks of calls on every processor, and delivers the same whatever their number.
 */
#ifndef FILE_PARALLEL_FOLD_H
#define FILE_PARALLEL_FOLD_H

#include "file/fold.h"

struct parallel_fold;

/* `event_count` is that of all the chunks to come. */
struct parallel_fold *parallel_fold_create(int descriptor, struct catalog *catalog,
                                           unsigned version, bool is_raw, uint64_t event_count);

/* Before the first step, for each track. */
void parallel_fold_expect(struct parallel_fold *folder, uint32_t track, size_t chunk_count);

/* Adds the next chunk to the coming step. Returns whether that has room for more. */
bool parallel_fold_add(struct parallel_fold *folder, const struct chunk_place *place);

/* Folds and delivers the chunks that were added. */
bool parallel_fold_run(struct parallel_fold *folder, struct sink *sink, struct error *error);

void parallel_fold_free(struct parallel_fold *folder);

#endif
