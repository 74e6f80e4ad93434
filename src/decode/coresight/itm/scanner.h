/*
 * Splits an ITM byte stream into packets, and finds their boundaries again after damage.
 *
 * Packets have no checksum, and most bytes are a legal header, so a lost byte seldom shows where it
 * happened. What does show is an *anchor*: a sync, or a sample whose PC lies near known code. A
 * packet is believed unless an anchor contradicts it.
 */
#ifndef DECODE_CORESIGHT_ITM_SCANNER_H
#define DECODE_CORESIGHT_ITM_SCANNER_H

#include "decode/coresight/itm/packet.h"

/* Code is known by the 64K regions that hold some. */
#define SCANNER_REGION_BITS 16

/* A sample, and the timestamp that follows it. */
struct stamped_sample {
    uint32_t pc;
    uint32_t ticks;
};

struct packet_sink {
    /* Skipped bytes come as one ITM_DAMAGE. The offset counts the scanner's bytes. */
    void (*take)(struct packet_sink *sink, const struct itm_packet *packet, uint64_t offset);

    /* If set, it may get whole sample packets, back to back, instead. */
    void (*take_samples)(struct packet_sink *sink, const uint8_t *packets, size_t count);

    /* If that is set, so is this: likewise for samples that each have a timestamp. */
    void (*take_stamped)(struct packet_sink *sink, const struct stamped_sample *samples,
                         size_t count);
};

enum sync_state {
    SYNC_UNKNOWN, /* the stream may start inside a packet */
    SYNC_HELD,
    SYNC_LOST,
};

/* All zero but for the sink is a fresh one. */
struct scanner {
    struct packet_sink *sink;
    byte_buffer pending;
    uint64_t offset; /* of the first pending byte */
    enum sync_state sync_state;
    size_t skipped;   /* since it was lost */
    uint64_t mishaps; /* how often it has been */

    bool has_seen_header[256];
    uint32_t last_stray_region; /* plus 1 */
    bool is_code[1U << (32 - SCANNER_REGION_BITS)];
};

/* Says that code lies here. Regions that samples keep falling in are learnt without it. */
void scanner_expect_code(struct scanner *scanner, uint64_t address, uint64_t size);

/* Holds back the last few bytes, if what follows them could change their meaning. */
void scanner_feed(struct scanner *scanner, const uint8_t *data, size_t size);

/* Passes on what is held back: no packet goes on past this point. */
void scanner_flush(struct scanner *scanner);

/* Says that bytes are missing here, of which this many were seen and thrown away. */
void scanner_break(struct scanner *scanner, size_t discarded);

void scanner_free(struct scanner *scanner);

#endif
