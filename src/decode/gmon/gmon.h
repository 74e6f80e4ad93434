/* gmon.out: a histogram of sampled addresses, and a count of the calls along each arc. */
#ifndef DECODE_GMON_GMON_H
#define DECODE_GMON_GMON_H

#include "decode/format.h"

extern const struct format gmon_format;

#endif
