/*
 * The lines that `perf script` prints. Any of the fields may have been left out with -F:
 *
 *     COMMAND PID/TID [CPU] SECONDS: PERIOD EVENT: ADDRESS SYMBOL+0xOFFSET (MODULE)
 *
 * With call chains, the last three fields are on lines of their own, one for each frame.
 */
#ifndef DECODE_PERF_SCRIPT_LINE_H
#define DECODE_PERF_SCRIPT_LINE_H

#include <stdbool.h>
#include <stdint.h>

/* The texts of these lie in the line, which parsing cuts up. Those that it lacks are null. */
struct script_header {
    char *command;
    uint64_t pid; /* or 0 */
    uint64_t tid;
    bool has_time;
    uint64_t time;
    bool has_period;
    uint64_t period;
    char *event;
    char *rest; /* never null */
};

struct script_frame {
    uint64_t address;
    char *symbol;
    char *module;
    bool is_inlined;
};

/* What tells a sample's first line from other lines, from the least sure to the surest. */
enum script_sign {
    SIGN_THREAD, /* it ends in a number */
    SIGN_EVENT,
    SIGN_TIME,
};

/* These leave the line as it was if they return false. */
bool script_parse_header(char *line, enum script_sign sign, struct script_header *header);
bool script_parse_frame(char *line, struct script_frame *frame);

/* The frame that ends a header's `rest`, where a tracepoint's fields may come first. */
bool script_parse_last_frame(char *rest, struct script_frame *frame);

#endif
