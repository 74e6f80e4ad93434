/* Decodes what `sonde record swo` recorded: the last two members of its struct source. */
#ifndef DECODE_CORESIGHT_PLAYBACK_H
#define DECODE_CORESIGHT_PLAYBACK_H

#include "file/raw.h"
#include "model/stream.h"

#include <stdio.h>

struct stream *playback_decode(const struct raw_recording *recording, struct error *error);
bool playback_dump(const struct raw_recording *recording, FILE *output, struct error *error);

#endif
