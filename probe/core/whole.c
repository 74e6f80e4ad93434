/* The probe's core as one file. */
#include <sonde/probe.h>

#include "block.c"
#include "calibrate.c"
#include "counters.c"
#include "probe.c"
#include "request.c"
#include "shadow.c"
#include "thread.c"
