/* Decodes the bytes of an SWO pin from a file. */
#ifndef DECODE_CORESIGHT_PLAYBACK_H
#define DECODE_CORESIGHT_PLAYBACK_H

#include "decode/format.h"
#include "file/raw.h"

/* The pin's bytes as another tool saved them. They have no magic number, so try it last. */
extern const struct format swo_format;

/* What `sonde record swo` recorded. */
struct stream *playback_decode(const struct raw_recording *recording, struct error *error);
bool playback_dump(const struct raw_recording *recording, FILE *output, struct error *error);

#endif
