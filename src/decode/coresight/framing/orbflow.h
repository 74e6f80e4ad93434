/*
 * ORBFLOW, as Orbuculum saves and serves trace. A frame is a source's tag, its bytes and a
 * checksum, COBS-encoded and ended by a zero. A file starts with a signature, and a stream does
 * not.
 */
#ifndef DECODE_CORESIGHT_FRAMING_ORBFLOW_H
#define DECODE_CORESIGHT_FRAMING_ORBFLOW_H

#include "base/bytes.h"

/* Keep one for all the frames, starting with all zero, and free `data` in the end. */
struct orbflow_frame {
    size_t size; /* as encoded */
    bool is_sound;
    uint8_t tag;
    byte_buffer data;
};

bool orbflow_recognise(struct bytes start);

/* Returns false if no whole frame is left. It may still have taken filler. */
bool orbflow_take(struct bytes *bytes, struct orbflow_frame *frame);

#endif
