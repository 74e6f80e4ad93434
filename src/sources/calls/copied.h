/* A file of the bytes that an enclave copied out of its private buffer. */
#ifndef SOURCES_CALLS_COPIED_H
#define SOURCES_CALLS_COPIED_H

#include "recording/format.h"

extern const struct format copied_format;

#endif
