/* Tells from a capture's first bytes whether it is bare ITM or TPIU frames, and where they start.
 */
#ifndef DECODE_CORESIGHT_FRAMING_DETECT_H
#define DECODE_CORESIGHT_FRAMING_DETECT_H

#include "decode/coresight/framing/tpiu.h"

struct framing {
    bool is_recognised; /* most of the bytes look like one or the other */
    bool is_framed;
    size_t offset; /* of the first whole frame */
    struct tpiu_ids sources;
};

struct framing framing_detect(struct bytes start);

/* Whether these bytes of one source, which may start and end anywhere, are ITM packets. */
bool framing_is_itm(struct bytes bytes);

#endif
