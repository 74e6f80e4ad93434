/* OP-TEE's function traces, ftrace-UUID.out, in the binary form that they have had since 3.22. */
#ifndef SOURCES_OPTEE_OPTEE_H
#define SOURCES_OPTEE_OPTEE_H

#include "recording/format.h"

extern const struct format optee_format;

#endif
