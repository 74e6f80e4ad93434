/* OP-TEE's function traces, ftrace-UUID.out, in the binary form that they have had since 3.22. */
#ifndef DECODE_OPTEE_OPTEE_H
#define DECODE_OPTEE_OPTEE_H

#include "decode/format.h"

extern const struct format optee_format;

#endif
