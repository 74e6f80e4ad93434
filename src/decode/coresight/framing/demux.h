/* From the bytes of the SWO pin, bare or framed, to one source's ITM packets. */
#ifndef DECODE_CORESIGHT_FRAMING_DEMUX_H
#define DECODE_CORESIGHT_FRAMING_DEMUX_H

#include "decode/coresight/framing/deframer.h"
#include "decode/coresight/framing/detect.h"
#include "decode/coresight/framing/orbflow.h"
#include "decode/coresight/itm/scanner.h"

/* Start with all zero, but for the scanner's sink and the first member. */
struct demux {
    unsigned trace_id; /* the source to decode; 0 for the first that holds ITM */
    bool is_settled;   /* whether it is framed is known */
    bool is_framed;
    bool is_orbflow;     /* its frames are those, and not a TPIU's */
    bool has_timestamps; /* among its first bytes */

    struct tpiu_ids sources;
    struct tpiu_ids itm_sources;
    size_t lead; /* bytes still to drop, before the first whole frame */
    struct deframer deframer;
    struct orbflow_frame orbflow_frame;
    byte_buffer pending;
    struct scanner scanner;
};

/* Works out the framing from a capture's first bytes, which are then still to be fed. */
void demux_settle(struct demux *demux, struct bytes start);

/* If it is not settled, it holds bytes back until it has enough to be. */
void demux_feed(struct demux *demux, const uint8_t *data, size_t size);

/* Passes on everything that is held back. */
void demux_flush(struct demux *demux);

/* Says that an unknown number of bytes is missing here. */
void demux_break(struct demux *demux);

/* Fails if it is framed, and the source to decode is not there. `name` is for the message. */
bool demux_check_source(const struct demux *demux, const char *name, struct error *error);

static inline const char *demux_frame_name(const struct demux *demux)
{
    return demux->is_orbflow ? "ORBFLOW" : "TPIU";
}

/* "1, 2", for the caller to free; null if the set is empty. */
char *demux_list_ids(const struct tpiu_ids *ids);

void demux_free(struct demux *demux);

#endif
