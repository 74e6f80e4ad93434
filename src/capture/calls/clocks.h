/* Which clock the probes are to read; and, if it is the recorder's counter, when that has to run.
 */
#ifndef CAPTURE_CALLS_CLOCKS_H
#define CAPTURE_CALLS_CLOCKS_H

#include "capture/calls/drain.h"
#include "capture/calls/settings.h"
#include "capture/calls/soft_clock.h"

struct clocks {
    const struct calls_settings *settings;
    struct host_clock host;
    struct soft_clock soft_clock;
};

/* Starts the recorder's own, and tells the catalog which it is. */
void clocks_start(struct clocks *clocks, const struct calls_settings *settings,
                  struct catalog *catalog);

/* What the region's header asks of probes. */
enum sonde_clock clocks_for_probes(const struct clocks *clocks);

/* Once there is a drain: gives it the counter, which is published in its region. */
void clocks_attach(struct clocks *clocks, struct drain *drain, struct yield_hook *hook,
                   bool has_several_packers);

/* Runs the counter for as long as some probe may be reading it. */
void clocks_steer(struct clocks *clocks, const struct drain *drain);

/* Returns when every running probe has had to look at the pause switch. */
void clocks_outlast_window(struct clocks *clocks);

#endif
