/*
 * Where a live capture's bytes go. They are always decoded, which names their addresses and shows
 * the link's health; a sink gets the bytes themselves if it keeps those, and otherwise the events.
 */
#ifndef CAPTURE_SWO_TRACE_INPUT_H
#define CAPTURE_SWO_TRACE_INPUT_H

#include "capture/source.h"
#include "decode/coresight/decoder.h"

struct trace_input {
    struct catalog *catalog;
    struct swo_decoder *decoder;
    byte_buffer arrived; /* for the source to add to */

    /* The source keeps its flags, rates and period up to date. */
    struct segment segment;

    /* Events will be dated no later than they arrive, so that phases can be told apart. */
    bool is_bounded;

    /* The firmware's lines of text are shown to the user as they come. */
    bool prints;

    const struct capture_plan *plan;
    uint64_t origin;
    uint64_t last_delivery;
    byte_buffer encoded;
};

void trace_input_start(struct trace_input *input, enum unit unit, const struct capture_plan *plan);

/* Whatever is delivered from now on happened no earlier than now, which it returns. */
uint64_t trace_input_mark_time(struct trace_input *input);

/* Passes on what has arrived. With `is_at_rest`, no more is on its way. The sink may be null. */
bool trace_input_deliver(struct trace_input *input, bool is_at_rest, struct sink *sink,
                         struct error *error);

bool trace_input_finish(struct trace_input *input, struct sink *sink, struct error *error);
void trace_input_free(struct trace_input *input);

#endif
