/* A file of the bytes that an enclave copied out of its private buffer. */
#ifndef DECODE_CALLS_ENCLAVE_DUMP_H
#define DECODE_CALLS_ENCLAVE_DUMP_H

#include "decode/format.h"

extern const struct format enclave_dump_format;

#endif
