/* Puts the lines of `perf script` together into samples. */
#ifndef DECODE_PERF_SCRIPT_SAMPLES_H
#define DECODE_PERF_SCRIPT_SAMPLES_H

#include "decode/imported/line_reader.h"
#include "decode/perf_script/line.h"

enum script_item {
    SCRIPT_END,
    SCRIPT_SAMPLE, /* one begins, as the header says */
    SCRIPT_FRAME,  /* of that sample, innermost first */
    SCRIPT_LOSS,   /* perf lost `lost` records */
    SCRIPT_STRAY,  /* a line that is not perf's */
};

/* All zero, but for its reader. The header and the frame are valid until the next item. */
struct script_scanner {
    struct line_reader lines;
    struct script_header header;
    struct script_frame frame;
    uint64_t lost;
    bool is_chained; /* the frame had a line of its own */

    bool has_times;
    bool is_in_sample;
    bool has_frame_pending; /* it was on the line that began the sample */
};

enum script_item script_next(struct script_scanner *scanner);

#endif
