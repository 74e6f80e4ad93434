/* After the link, turns the calls of hooks into sleds. core/sleds.h says what those are. */
#ifndef INSTRUMENT_SLEDS_H
#define INSTRUMENT_SLEDS_H

#include "base/error.h"

/* Where that would not be safe, it leaves the file as it is and points `obstacle` at the reason. */
bool sleds_make(const char *path, const char **obstacle, struct error *error);

#endif
