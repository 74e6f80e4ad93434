/* The TPIU's 16-byte frames, which interleave trace sources: CoreSight Architecture, chapter D4. */
#ifndef DECODE_CORESIGHT_FRAMING_TPIU_H
#define DECODE_CORESIGHT_FRAMING_TPIU_H

#include "base/bytes.h"

#define TPIU_FRAME_SIZE 16
#define TPIU_IDS 128
#define TPIU_FILLER 0
#define TPIU_LAST_SOURCE 0x6f
#define TPIU_NO_ID 0x7f /* before the first frame that names one */

/* A frame's data bytes, and whose each is. */
struct tpiu_frame {
    size_t count;
    uint8_t data[TPIU_FRAME_SIZE];
    uint8_t ids[TPIU_FRAME_SIZE];
    uint8_t positions[TPIU_FRAME_SIZE]; /* in the frame */
    uint8_t last_id;                    /* with which the next frame begins */
    size_t dropped;                     /* bytes before a frame sync, which made no whole frame */
};

/* Takes the next frame, and any syncs and padding. Takes nothing if there is no whole frame. */
bool tpiu_take_frame(struct bytes *bytes, uint8_t id, struct tpiu_frame *frame);

/* A set of source ids. */
struct tpiu_ids {
    bool has[TPIU_IDS];
};

/* Whether a frame has only sources of this set, and nothing but zeros for filler. */
bool tpiu_is_expected(const struct tpiu_frame *frame, const struct tpiu_ids *known);

/* How some bytes look, if frames start at their start. */
struct tpiu_fit {
    size_t faults;    /* reserved ids, and filler that is not zero */
    size_t strangers; /* sources that were not known */
    long merit;       /* grows with how well the sources read as ITM, and falls with those two */
    struct tpiu_ids sources;
};

/* `id` is the source at their start. */
struct tpiu_fit tpiu_try(struct bytes bytes, uint8_t id, const struct tpiu_ids *known);

#endif
