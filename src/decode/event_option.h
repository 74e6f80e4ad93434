/* --event, for the formats whose files can hold several kinds of figure. */
#ifndef DECODE_EVENT_OPTION_H
#define DECODE_EVENT_OPTION_H

#include "base/options.h"

struct event_settings {
    const char *event; /* or null */
};

extern const struct option_spec event_options[];

#endif
