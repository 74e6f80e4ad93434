/* Turns the bytes of the SWO pin into events: the same way live, from a recording or from a file.
 */
#ifndef DECODE_CORESIGHT_DECODER_H
#define DECODE_CORESIGHT_DECODER_H

#include "decode/coresight/framing/demux.h"
#include "decode/coresight/handlers.h"
#include "decode/coresight/itm/stimulus.h"
#include "decode/coresight/pc_histogram.h"
#include "decode/coresight/segment.h"
#include "decode/coresight/task_switches.h"

/* A timestamp follows the packets that it dates, but never by many. */
#define MOST_UNDATED 32

#define LIVE_CAPTURE_NAME "the trace"

struct swo_decoder {
    struct catalog *catalog;
    struct track_type *samples_type;
    struct track_type *interrupts_type;
    const char *name; /* the capture's, for messages */
    struct demux demux;
    struct pc_cache pc_cache;
    struct task_switches tasks;

    /* Samples come millions at a time, as one count an address: faster, and coarser in time. */
    bool tallies;

    uint64_t packets[ITM_KINDS];
    uint64_t bytes;
    uint64_t skipped_bytes;

    /* The rest is the decoder's own. */
    struct packet_sink sink;
    struct segment segment;
    double time;
    double tick; /* of the chip's clock, in the timeline's unit */
    uint64_t stamp;
    bool is_stamped;
    bool has_varied_period;
    uint64_t earlier_bytes; /* before the latest change of clock */
    uint64_t earlier_skipped;
    uint64_t told_overflows;
    uint64_t told_damage;

    size_t undated_count;
    struct itm_packet undated[MOST_UNDATED];
    struct pc_histogram histogram;
    struct stimulus stimulus;
    struct handlers handlers;
    uint32_t core_track;
    struct batcher core_events; /* on that, or on the track of the task that runs */
    struct batcher handler_events;
};

/* Those of samples and of interrupts, which a decoder needs. Samples are weighed in the unit. */
void swo_decoder_add_types(struct catalog *catalog, enum unit unit);

/* The catalog stays the caller's. */
struct swo_decoder *swo_decoder_create(struct catalog *catalog, struct image_cache *images,
                                       const char *name);

void swo_decoder_set_clock(struct swo_decoder *decoder, enum unit clock);

/* With a null sink, it only fills in the catalog. */
bool swo_decoder_feed(struct swo_decoder *decoder, const struct segment *segment, struct sink *sink,
                      struct error *error);

/* Says that an unknown number of bytes is missing here. */
bool swo_decoder_break(struct swo_decoder *decoder, struct sink *sink, struct error *error);

/* Delivers the rest, and tells the catalog how far to trust it all. */
bool swo_decoder_finish(struct swo_decoder *decoder, struct sink *sink, struct error *error);

uint64_t swo_decoder_packet_count(const struct swo_decoder *decoder);

/* Whether so much was skipped that the bytes are not trace at all, as at a wrong baud. */
bool swo_decoder_saw_noise(const struct swo_decoder *decoder);

void swo_decoder_free(struct swo_decoder *decoder);

#endif
