/* The probe's core as one file. */
#include "block.c"
#include "calibrate.c"
#include "probe.c"
#include "request.c"
#include "shadow.c"
#include "thread.c"
