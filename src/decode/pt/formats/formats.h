/* The files in which other tools keep Intel Processor Trace. */
#ifndef DECODE_PT_FORMATS_FORMATS_H
#define DECODE_PT_FORMATS_FORMATS_H

#include "decode/format.h"

extern const struct format pt_perf_format;     /* perf.data */
extern const struct format pt_raw_format;      /* bare packets, such as simple-pt's PREFIX.N */
extern const struct format pt_sideband_format; /* simple-pt's PREFIX.sideband: every processor */
extern const struct format pt_log_format;      /* simple-pt's dumps in a kernel log */

#endif
