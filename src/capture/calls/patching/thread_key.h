/*
 * The agent tells threads apart by the id that the C library keeps beside each thread pointer. That
 * takes one load, and unlike the pointer itself it is not passed on to the next thread.
 */
#ifndef CAPTURE_CALLS_PATCHING_THREAD_KEY_H
#define CAPTURE_CALLS_PATCHING_THREAD_KEY_H

#include "capture/calls/patching/remote_call.h"

/* Finds its offset from the thread pointer. The caller has begun. */
bool thread_key_find(struct remote_caller *caller, int64_t *offset, struct error *error);

#endif
