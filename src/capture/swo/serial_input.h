/* `--input`: captures from a serial port, a FIFO or a TCP port that another tool feeds. */
#ifndef CAPTURE_SWO_SERIAL_INPUT_H
#define CAPTURE_SWO_SERIAL_INPUT_H

#include "capture/swo/settings.h"

struct capture *serial_input_open(const struct swo_settings *settings,
                                  const struct capture_plan *plan, struct error *error);

#endif
