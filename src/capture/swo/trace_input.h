/*
 * Where a live capture's bytes go. They are always decoded, which names their addresses and shows
 * the link's health; a sink gets the bytes themselves if it keeps those, and otherwise the events.
 */
#ifndef CAPTURE_SWO_TRACE_INPUT_H
#define CAPTURE_SWO_TRACE_INPUT_H

#include "decode/coresight/decoder.h"

struct intake {
    struct catalog *catalog;
    struct decoder *decoder;
    byte_buffer arrived; /* for the source to add to */

    /* The source keeps its flags, rates and period up to date. */
    struct stretch stretch;

    /* Events will be dated no later than they arrive, so that phases can be told apart. */
    bool is_bounded;

    uint64_t origin;
    uint64_t last_delivery;
    byte_buffer encoded;
};

/* Makes the catalog, which the intake owns. */
void intake_start(struct intake *intake, enum unit unit, struct library *library);

/* The present moment on the events' clock. */
uint64_t intake_now(const struct intake *intake);

/* Whatever is delivered from now on happened no earlier than now, which it returns. */
uint64_t intake_mark_time(struct intake *intake);

/* Passes on what has arrived. With `is_at_rest`, no more is on its way. The sink may be null. */
bool intake_deliver(struct intake *intake, bool is_at_rest, struct sink *sink, struct error *error);

bool intake_finish(struct intake *intake, struct sink *sink, struct error *error);
void intake_free(struct intake *intake);

#endif
