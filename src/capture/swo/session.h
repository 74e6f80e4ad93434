/* Captures through OpenOCD: from taking hold of the chip to putting it back. */
#ifndef CAPTURE_SWO_SESSION_H
#define CAPTURE_SWO_SESSION_H

#include "capture/swo/settings.h"

/* The settings and the plan outlive the capture. */
struct capture *swo_session_open(const struct swo_settings *given, const struct capture_plan *plan,
                                 struct error *error);

#endif
