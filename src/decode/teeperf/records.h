/* Turns a TEE-perf log's records into events. Returns are matched to calls by address. */
#ifndef DECODE_TEEPERF_RECORDS_H
#define DECODE_TEEPERF_RECORDS_H

#include "decode/teeperf/header.h"
#include "model/stream.h"
#include "symbols/image_cache.h"

struct teeperf_decoder;

struct teeperf_decoder *teeperf_decoder_create(const struct teeperf_header *header,
                                               struct catalog *catalog, struct image_cache *images);

/* `words` holds `count` whole records. */
bool teeperf_decode(struct teeperf_decoder *decoder, const uint64_t *words, size_t count,
                    struct sink *sink, struct error *error);

/* Ends the calls that are still open, and tells the catalog what was amiss. */
bool teeperf_finish(struct teeperf_decoder *decoder, struct sink *sink, struct error *error);

void teeperf_decoder_free(struct teeperf_decoder *decoder);

#endif
