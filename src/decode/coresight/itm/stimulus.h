/* What firmware writes to stimulus ports, as lines of text. */
#ifndef DECODE_CORESIGHT_ITM_STIMULUS_H
#define DECODE_CORESIGHT_ITM_STIMULUS_H

#include "decode/coresight/itm/packet.h"
#include "model/batcher.h"

/* All zero is a fresh one. */
struct stimulus {
    unsigned page;
    byte_buffer lines[ITM_PORTS]; /* each port's unfinished one */

    /* The size of a word that is all of the line, and may prove a number; otherwise 0. */
    uint8_t doubtful[ITM_PORTS];
};

/* Adds a mark for each line that an ITM_SOFTWARE packet ends, or for its value if it is no text. */
void stimulus_take(struct stimulus *stimulus, const struct itm_packet *packet, uint64_t time,
                   struct batcher *output);

/* Adds a mark for each unfinished line. */
void stimulus_flush(struct stimulus *stimulus, uint64_t time, struct batcher *output);

void stimulus_free(struct stimulus *stimulus);

#endif
