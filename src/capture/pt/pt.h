/* Intel Processor Trace: `sonde record pt`, and the files in which other tools keep such traces. */
#ifndef CAPTURE_PT_PT_H
#define CAPTURE_PT_PT_H

#include "capture/source.h"
#include "decode/format.h"

extern const struct source pt_source;

extern const struct format pt_perf_format;     /* perf.data */
extern const struct format pt_raw_format;      /* bare packets, such as simple-pt's PREFIX.N */
extern const struct format pt_sideband_format; /* simple-pt's PREFIX.sideband: every processor */
extern const struct format pt_log_format;      /* simple-pt's dumps in a kernel log */

#endif
