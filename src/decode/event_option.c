#include "decode/event_option.h"

const struct option_spec event_options[] = {
    {"event", 0, OPTION_TEXT, offsetof(struct event_settings, event), "NAME",
     "which event or sample type of a perf, pprof or callgrind file to read"},
    {"perf-event", 0, OPTION_TEXT, offsetof(struct event_settings, event), "NAME",
     "the same as --event"},
    {0},
};
