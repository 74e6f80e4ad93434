/* `--input`: captures from a serial port, a FIFO or a TCP port that another probe's tool feeds. */
#ifndef SOURCES_SWO_LISTENER_H
#define SOURCES_SWO_LISTENER_H

#include "sources/swo/settings.h"

struct capture *listener_open(const struct swo_settings *settings, const struct capture_plan *plan,
                              struct error *error);

#endif
