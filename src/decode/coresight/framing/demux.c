#include "decode/coresight/framing/demux.h"

#include <stdio.h>

#define ENOUGH_TO_SETTLE 4096
#define ENOUGH_OF_A_SOURCE 65536
#define FRAMES_BETWEEN_CHECKS 8
#define LONGEST_ORBFLOW_FRAME 65536

/* By the first bytes of each source, which it frees. */
static void choose_source(struct wire *wire, byte_buffer contents[TPIU_IDS],
                          const struct tpiu_ids *known)
{
    for (unsigned id = 0; id < TPIU_IDS; id++) {
        struct bytes content = bytes_over(contents[id].items, contents[id].count);
        bool is_real = known->has[id] || (id == wire->trace_id && id != TPIU_FILLER);

        wire->sources.has[id] = is_real && contents[id].count;
        wire->itm_sources.has[id] = wire->sources.has[id] && framing_is_itm(content);
        if (!wire->trace_id && wire->itm_sources.has[id])
            wire->trace_id = id;
        if (id && id == wire->trace_id)
            wire->has_timestamps =
                itm_survey(content).timestamps * 64 > itm_survey(content).packets;
        vector_free(&contents[id]);
    }
}

static void survey_sources(struct wire *wire, struct bytes bytes)
{
    struct deframer deframer = wire->deframer;
    byte_buffer contents[TPIU_IDS] = {0};
    struct deframed frame;

    for (size_t taken = 1; deframer_take(&deframer, &bytes, &frame); taken++) {
        /* No scanner is reading along yet, to notice the loss of an even number of bytes. */
        deframer.is_in_doubt = taken % FRAMES_BETWEEN_CHECKS == 0;
        for (size_t i = 0; i < frame.count; i++) {
            if (contents[frame.ids[i]].count < ENOUGH_OF_A_SOURCE)
                vector_push(&contents[frame.ids[i]], frame.data[i]);
        }
    }

    choose_source(wire, contents, &deframer.known);
}

static void survey_orbflow(struct wire *wire, struct bytes bytes)
{
    struct orbflow_frame *frame = &wire->orbflow_frame;
    byte_buffer contents[TPIU_IDS] = {0};
    struct tpiu_ids known = {0};

    while (orbflow_take(&bytes, frame)) {
        if (!frame->is_sound || frame->tag == TPIU_FILLER || frame->tag > TPIU_LAST_SOURCE)
            continue;

        known.has[frame->tag] = true;
        if (contents[frame->tag].count < ENOUGH_OF_A_SOURCE)
            buffer_put(&contents[frame->tag], frame->data.items, frame->data.count);
    }
    choose_source(wire, contents, &known);
}

static size_t count_ids(const struct tpiu_ids *ids)
{
    size_t count = 0;

    for (size_t id = 0; id < TPIU_IDS; id++)
        count += ids->has[id];
    return count;
}

void wire_settle(struct wire *wire, struct bytes start)
{
    wire->is_settled = true;
    wire->is_framed = wire->is_orbflow = orbflow_recognise(start);
    if (wire->is_orbflow) {
        survey_orbflow(wire, start);
        return;
    }

    struct framing framing = framing_detect(start);
    wire->is_framed = framing.is_framed && framing.is_recognised;
    if (!wire->is_framed) {
        /* Damage makes up a few. */
        struct itm_survey survey = itm_survey(start);
        wire->has_timestamps = survey.timestamps * 64 > survey.packets;
        return;
    }

    wire->deframer = (struct deframer){.known = framing.sources, .id = TPIU_NO_ID};
    bytes_take(&start, framing.offset);
    survey_sources(wire, start);

    /* Bytes that come before any id can be only one source's, if there is only one. */
    wire->deframer.known = wire->sources;
    if (count_ids(&wire->sources) == 1 && wire->trace_id)
        wire->deframer.id = (uint8_t)wire->trace_id;
    wire->lead = framing.offset;
}

static void feed_own(struct wire *wire, const struct deframed *frame, size_t first, size_t end)
{
    uint8_t own[sizeof(frame->data)];
    size_t size = 0;

    for (size_t i = first; i < end; i++) {
        if (frame->ids[i] == wire->trace_id && wire->trace_id)
            own[size++] = frame->data[i];
    }
    if (size)
        scanner_feed(&wire->scanner, own, size);
}

static void pass_on_frame(struct wire *wire, const struct deframed *frame)
{
    uint64_t mishaps = wire->scanner.mishaps;
    bool was_sure = wire->scanner.pending.count < ITM_SAMPLE_SIZE;

    feed_own(wire, frame, 0, frame->break_at);
    if (frame->dropped)
        scanner_break(&wire->scanner, frame->dropped);
    feed_own(wire, frame, frame->break_at, frame->count);

    /* Losing an even number of bytes leaves the ids in place, and shows only in the packets. */
    bool hesitates = was_sure && wire->scanner.pending.count >= ITM_SAMPLE_SIZE;
    wire->deframer.is_in_doubt =
        !frame->dropped && (hesitates || wire->scanner.mishaps != mishaps ||
                            wire->scanner.skipped > DEFRAMER_LOOKAHEAD);
}

static void pass_on_orbflow(struct wire *wire, struct bytes bytes)
{
    struct orbflow_frame *frame = &wire->orbflow_frame;

    while (orbflow_take(&bytes, frame)) {
        if (!frame->is_sound)
            scanner_break(&wire->scanner, frame->size);
        else if (wire->trace_id && frame->tag == wire->trace_id && frame->data.count)
            scanner_feed(&wire->scanner, frame->data.items, frame->data.count);
    }
    if (bytes_left(&bytes) > LONGEST_ORBFLOW_FRAME) {
        scanner_break(&wire->scanner, bytes_left(&bytes));
        bytes_take(&bytes, bytes_left(&bytes));
    }
    vector_drop_leading(&wire->pending, wire->pending.count - bytes_left(&bytes));
}

static void pass_on(struct wire *wire, size_t held_back)
{
    struct bytes bytes = bytes_over(wire->pending.items, wire->pending.count);
    struct deframed frame;

    if (!wire->is_settled)
        wire_settle(wire, bytes);
    if (!wire->is_framed) {
        scanner_feed(&wire->scanner, bytes.next, bytes_left(&bytes));
        wire->pending.count = 0;
        return;
    }
    if (wire->is_orbflow) {
        pass_on_orbflow(wire, bytes);
        return;
    }

    size_t lead = MIN(wire->lead, bytes_left(&bytes));
    bytes_take(&bytes, lead);
    wire->lead -= lead;
    if (lead && wire->trace_id)
        scanner_break(&wire->scanner, lead);
    while (bytes_left(&bytes) > held_back && deframer_take(&wire->deframer, &bytes, &frame))
        pass_on_frame(wire, &frame);

    /* What yields no frame is syncs and padding, which an idle port sends without end. */
    if (bytes_left(&bytes) > ENOUGH_TO_SETTLE)
        bytes_take(&bytes, (bytes_left(&bytes) - DEFRAMER_LOOKAHEAD) & ~(size_t)3);
    vector_drop_leading(&wire->pending, wire->pending.count - bytes_left(&bytes));
}

void wire_feed(struct wire *wire, const uint8_t *data, size_t size)
{
    if (wire->is_settled && !wire->is_framed) {
        scanner_feed(&wire->scanner, data, size);
        return;
    }

    buffer_put(&wire->pending, data, size);
    if (wire->is_settled || wire->pending.count >= ENOUGH_TO_SETTLE)
        pass_on(wire, DEFRAMER_LOOKAHEAD);
}

void wire_flush(struct wire *wire)
{
    if (wire->pending.count)
        pass_on(wire, 0);
    scanner_flush(&wire->scanner);
}

void wire_break(struct wire *wire)
{
    wire_flush(wire);
    if (wire->is_orbflow && wire->pending.count)
        scanner_break(&wire->scanner, wire->pending.count);
    scanner_break(&wire->scanner, 0);
    wire->pending.count = 0;
    wire->deframer.is_in_doubt = true;
}

char *wire_list_ids(const struct tpiu_ids *ids)
{
    char *list = NULL;

    for (unsigned id = 0; id < TPIU_IDS; id++) {
        char number[8];
        snprintf(number, sizeof(number), "%u", id);
        if (ids->has[id])
            text_append(&list, ", ", number);
    }
    return list;
}

bool wire_check_source(const struct wire *wire, const char *name, struct error *error)
{
    if (!wire->is_framed || (wire->trace_id && wire->sources.has[wire->trace_id]))
        return true;

    char *sources = wire_list_ids(&wire->sources);
    if (wire->trace_id) {
        error_set(error, "%s has no trace source %u", name, wire->trace_id);
        error_advise(error, "its frames hold: %s", sources ? sources : "none");
    } else {
        error_set(error,
                  "%s holds no ITM data: its %s frames have only source %s, which is "
                  "something else, such as ETM instruction trace",
                  name, wire_frame_name(wire), sources ? sources : "0");
        error_advise(error, "turn on the ITM and PC sampling, as `sonde record swo` does");
    }
    free(sources);
    return false;
}

void wire_free(struct wire *wire)
{
    vector_free(&wire->pending);
    vector_free(&wire->orbflow_frame.data);
    scanner_free(&wire->scanner);
}
