/* Times the hooks: once before the process is announced, and in trials throughout the run. */
#ifndef SONDE_LINUX_TRIALS_H
#define SONDE_LINUX_TRIALS_H

#include "modules.h"

/* Fills in the costs. With `is_slow`, it times the path that hooks of the first layout take. */
SONDE_INTERNAL void sonde_trials_calibrate(struct sonde_process_notice *process, bool is_slow);

/*
 * Follows the event that opened a block. Every few blocks, it runs that kind of hook a few times
 * in a row, and leaves the events in the stream for the recorder to time.
 */
SONDE_INTERNAL void sonde_trials_run(const struct sonde_site *site, unsigned kind);

#endif
