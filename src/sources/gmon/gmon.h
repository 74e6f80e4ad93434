/* gmon.out: a histogram of sampled addresses, and a count of the calls along each arc. */
#ifndef SOURCES_GMON_GMON_H
#define SOURCES_GMON_GMON_H

#include "recording/format.h"

extern const struct format gmon_format;

#endif
