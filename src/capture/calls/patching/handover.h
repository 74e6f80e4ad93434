/* Gives a tracee one of the recorder's open files, whatever its namespaces and its user. */
#ifndef CAPTURE_CALLS_PATCHING_HANDOVER_H
#define CAPTURE_CALLS_PATCHING_HANDOVER_H

#include "capture/calls/patching/remote_call.h"

/* Returns its descriptor there, or -1. `scratch` is a page of its memory that may be written. */
long handover_file(struct remote_caller *caller, int descriptor, uint64_t scratch,
                   struct error *error);

#endif
