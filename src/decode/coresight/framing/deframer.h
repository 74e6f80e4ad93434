/* Follows TPIU frames, which need have no sync, and finds their alignment again after a loss. */
#ifndef DECODE_CORESIGHT_FRAMING_DEFRAMER_H
#define DECODE_CORESIGHT_FRAMING_DEFRAMER_H

#include "decode/coresight/framing/tpiu.h"

/* With fewer bytes ahead, it cannot mend anything. */
#define DEFRAMER_LOOKAHEAD (12 * TPIU_FRAME_SIZE)

struct deframer {
    struct tpiu_ids known; /* it adds the sources that it meets */
    uint8_t id;
    uint8_t last_known; /* the latest id that was a known source's */
    uint8_t wariness;   /* frames to go in which the last loss may really lie */
    uint8_t newcomer;   /* a source that will be known, */
    uint8_t probation;  /* after this many more frames with no loss */
    bool is_in_doubt;   /* set it to have the alignment checked */
};

/* The data of a frame, or what was saved of two. */
struct deframed {
    size_t count;
    uint8_t data[2 * TPIU_FRAME_SIZE];
    uint8_t ids[2 * TPIU_FRAME_SIZE];
    size_t dropped;  /* bytes that were thrown away, */
    size_t break_at; /* after this many of `data` */
};

/* Returns false, taking nothing, if there is no whole frame. */
bool deframer_take(struct deframer *deframer, struct bytes *bytes, struct deframed *output);

#endif
