/* The recorder's end of the firmware's ring: starts and stops the probe, and fetches its bytes. */
#ifndef CAPTURE_RTT_LINK_H
#define CAPTURE_RTT_LINK_H

#include "capture/openocd/cortex_m.h"
#include "core/rtt_layout.h"

/* Set the first five members. */
struct rtt_link {
    struct cortex_m *core;
    uint32_t address; /* of the header */
    enum sonde_rtt_clock clock;
    uint32_t short_time;
    uint32_t kept_timed[SONDE_RTT_MOST_KEPT];

    struct sonde_rtt_header header; /* as it was last read */
    uint32_t systick_control; /* as the firmware had it at the stop; 0 if it was not its own */

    uint32_t tail;
    uint32_t round;
    bool has_started_systick;
};

/* The probe starts afresh the next time that it runs. */
bool rtt_link_start(struct rtt_link *link, struct error *error);

/* Appends all new records, and frees their room. Appends nothing unless rtt_link_is_intact(). */
bool rtt_link_fetch(struct rtt_link *link, byte_buffer *records, struct error *error);

/* False if the header has been overwritten, as it is when the firmware starts again. */
bool rtt_link_is_intact(const struct rtt_link *link);

/* Has the probe send its counters and the time. */
bool rtt_link_next_round(struct rtt_link *link, struct error *error);

/* Turns the probe off, and appends its last records, and its struct sonde_rtt_counter array. */
bool rtt_link_stop(struct rtt_link *link, byte_buffer *records, byte_buffer *counters,
                   struct error *error);

#endif
