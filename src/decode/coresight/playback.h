/* Decodes the bytes of an SWO pin from a file. */
#ifndef DECODE_CORESIGHT_PLAYBACK_H
#define DECODE_CORESIGHT_PLAYBACK_H

#include "decode/format.h"
#include "file/raw.h"

/* What `sonde record swo` recorded. */
struct stream *playback_decode(const struct raw_recording *recording, struct error *error);
bool playback_dump(const struct raw_recording *recording, FILE *output, struct error *error);

#endif
