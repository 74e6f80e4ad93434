/* Which argument of a system call tells what it waits for. */
#ifndef CAPTURE_SAMPLES_WAIT_OBJECTS_H
#define CAPTURE_SAMPLES_WAIT_OBJECTS_H

#include "capture/samples/bpf/layout.h"

/* OBJECT_NONE, or one of the four that follow it. */
enum wait_object wait_object_of(uint32_t call);

#endif
