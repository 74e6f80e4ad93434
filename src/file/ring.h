/*
 * The flight recorder: the latest chunks, in memory. They are compressed only when saved, which
 * makes this the cheapest way to record.
 */
#ifndef FILE_RING_H
#define FILE_RING_H

#include "file/writer.h"

#define RING_SMALLEST (16U << 10)

struct ring;

struct ring *ring_create(uint64_t size);
struct chunk_sink *ring_sink(struct ring *ring);

/* What is saved then starts at the same time on every track. Not for raw chunks. */
void ring_align_tracks(struct ring *ring);

/* While it is held, it grows by up to 256 MiB rather than forget. */
void ring_hold(struct ring *ring, bool is_held);

/* The chunk length at which forgetting one chunk costs only a small part of the ring. */
size_t ring_chunk_events(uint64_t size);

/* Writes what the ring holds, and keeps it. */
bool ring_save(const struct ring *ring, struct writer *writer, struct error *error);

/* Whether it has overwritten anything. */
bool ring_has_forgotten(const struct ring *ring);

void ring_free(struct ring *ring);

#endif
