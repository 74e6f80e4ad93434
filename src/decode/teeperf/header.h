/* The start of a TEE-perf log: seven little-endian words, with no magic number among them. */
#ifndef DECODE_TEEPERF_HEADER_H
#define DECODE_TEEPERF_HEADER_H

#include "base/bytes.h"

#define TEEPERF_HEADER_SIZE 56
#define TEEPERF_SHORT_RECORD 16 /* stamp, function */
#define TEEPERF_LONG_RECORD 24  /* ... and thread */

/* The top bit of a stamp: a return; or, with no function, that recording resumed. */
#define TEEPERF_RETURN (UINT64_C(1) << 63)

/* The function whose address, as loaded, the header gives. */
#define TEEPERF_ANCHOR "__profiler_map_info"

struct teeperf_header {
    uint64_t pid;
    uint64_t size;    /* as asked of the timer, with the header */
    uint64_t claimed; /* slots; more than fit, if the log overflowed */
    uint64_t anchor;
    size_t record_size;
};

/* True also of the layouts before November 2018, so that they can be refused by name. */
bool teeperf_recognise(struct bytes start);

bool teeperf_parse_header(struct bytes start, struct teeperf_header *header, struct error *error);

#endif
