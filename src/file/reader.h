/* A .sonde file as a stream. Chunks come in order of their start, so batches carry a watermark. */
#ifndef FILE_READER_H
#define FILE_READER_H

#include "file/index.h"
#include "model/stream.h"

/* The descriptor stays the caller's. The catalog is whole before the first step. */
struct stream *reader_open(int descriptor, const char *path, struct error *error);

/* These apply to a stream that reader_open() returned. */
bool reader_is(const struct stream *stream);
const struct chunk_index *reader_index(const struct stream *stream);

/* The chunk that the batch being delivered comes from. */
const struct chunk_place *reader_current_chunk(const struct stream *stream);

/* It is asked more than once about a chunk, until the stream ends, and must give one answer. */
typedef bool chunk_filter(void *context, uint32_t track, uint64_t start, uint64_t end);

/* Once, before the first step: leaves out the chunks that `wants` turns down. */
void reader_select(struct stream *stream, chunk_filter *wants, void *context);

/*
 * Before the first step, for a sink that only adds calls up: if the file has nothing but calls, it
 * gives summaries of them instead, folded in parallel or as the recorder stored them. `is_raw` is
 * as for the call tree.
 */
void reader_fold_calls(struct stream *stream, bool is_raw);

#endif
