/* A recording of firmware's probes, from reaching the chip to letting it go. */
#ifndef CAPTURE_RTT_SESSION_H
#define CAPTURE_RTT_SESSION_H

#include "capture/openocd/openocd.h"
#include "capture/source.h"

struct rtt_settings {
    struct openocd_settings openocd;
    bool flashes;
    bool resets;
    const char *start_at;
    const char *cpu_hz;
    bool is_adaptive;
    uint64_t short_time;
    text_list kept_timed;
};

struct capture *rtt_session_open(const struct rtt_settings *settings,
                                 const struct capture_plan *plan, struct error *error);

#endif
