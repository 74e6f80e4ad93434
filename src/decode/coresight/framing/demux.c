#include "decode/coresight/framing/demux.h"

#include <stdio.h>

#define ENOUGH_TO_SETTLE 4096
#define ENOUGH_OF_A_SOURCE 65536
#define FRAMES_BETWEEN_CHECKS 8
#define LONGEST_ORBFLOW_FRAME 65536

/* By the first bytes of each source, which it frees. */
static void choose_source(struct demux *demux, byte_buffer contents[TPIU_IDS],
                          const struct tpiu_ids *known)
{
    for (unsigned id = 0; id < TPIU_IDS; id++) {
        struct bytes content = buffer_bytes(&contents[id]);
        bool is_real = known->has[id] || (id == demux->trace_id && id != TPIU_FILLER);

        demux->sources.has[id] = is_real && contents[id].count;
        demux->itm_sources.has[id] = demux->sources.has[id] && framing_is_itm(content);
        if (!demux->trace_id && demux->itm_sources.has[id])
            demux->trace_id = id;
        if (id && id == demux->trace_id)
            demux->has_timestamps =
                itm_survey(content).timestamps * 64 > itm_survey(content).packets;
        vector_free(&contents[id]);
    }
}

static void survey_sources(struct demux *demux, struct bytes bytes)
{
    struct deframer deframer = demux->deframer;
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

    choose_source(demux, contents, &deframer.known);
}

static void survey_orbflow(struct demux *demux, struct bytes bytes)
{
    struct orbflow_frame *frame = &demux->orbflow_frame;
    byte_buffer contents[TPIU_IDS] = {0};
    struct tpiu_ids known = {0};

    while (orbflow_take(&bytes, frame)) {
        if (!frame->is_sound || frame->tag == TPIU_FILLER || frame->tag > TPIU_LAST_SOURCE)
            continue;

        known.has[frame->tag] = true;
        if (contents[frame->tag].count < ENOUGH_OF_A_SOURCE)
            buffer_put(&contents[frame->tag], frame->data.items, frame->data.count);
    }
    choose_source(demux, contents, &known);
}

static size_t count_ids(const struct tpiu_ids *ids)
{
    size_t count = 0;

    for (size_t id = 0; id < TPIU_IDS; id++)
        count += ids->has[id];
    return count;
}

void demux_settle(struct demux *demux, struct bytes start)
{
    demux->is_settled = true;
    demux->is_framed = demux->is_orbflow = orbflow_recognise(start);
    if (demux->is_orbflow) {
        survey_orbflow(demux, start);
        return;
    }

    struct framing framing = framing_detect(start);
    demux->is_framed = framing.is_framed && framing.is_recognised;
    if (!demux->is_framed) {
        /* Damage makes up a few. */
        struct itm_survey survey = itm_survey(start);
        demux->has_timestamps = survey.timestamps * 64 > survey.packets;
        return;
    }

    demux->deframer = (struct deframer){.known = framing.sources, .id = TPIU_NO_ID};
    bytes_take(&start, framing.offset);
    survey_sources(demux, start);

    /* Bytes that come before any id can be only one source's, if there is only one. */
    demux->deframer.known = demux->sources;
    if (count_ids(&demux->sources) == 1 && demux->trace_id)
        demux->deframer.id = (uint8_t)demux->trace_id;
    demux->lead = framing.offset;
}

static void feed_own(struct demux *demux, const struct deframed *frame, size_t first, size_t end)
{
    uint8_t own[sizeof(frame->data)];
    size_t size = 0;

    for (size_t i = first; i < end; i++) {
        if (frame->ids[i] == demux->trace_id && demux->trace_id)
            own[size++] = frame->data[i];
    }
    if (size)
        scanner_feed(&demux->scanner, own, size);
}

static void pass_on_frame(struct demux *demux, const struct deframed *frame)
{
    uint64_t mishaps = demux->scanner.mishaps;
    bool was_sure = demux->scanner.pending.count < ITM_SAMPLE_SIZE;

    feed_own(demux, frame, 0, frame->break_at);
    if (frame->dropped)
        scanner_break(&demux->scanner, frame->dropped);
    feed_own(demux, frame, frame->break_at, frame->count);

    /* Losing an even number of bytes leaves the ids in place, and shows only in the packets. */
    bool hesitates = was_sure && demux->scanner.pending.count >= ITM_SAMPLE_SIZE;
    demux->deframer.is_in_doubt =
        !frame->dropped && (hesitates || demux->scanner.mishaps != mishaps ||
                            demux->scanner.skipped > DEFRAMER_LOOKAHEAD);
}

static void pass_on_orbflow(struct demux *demux, struct bytes bytes)
{
    struct orbflow_frame *frame = &demux->orbflow_frame;

    while (orbflow_take(&bytes, frame)) {
        if (!frame->is_sound)
            scanner_break(&demux->scanner, frame->size);
        else if (demux->trace_id && frame->tag == demux->trace_id && frame->data.count)
            scanner_feed(&demux->scanner, frame->data.items, frame->data.count);
    }
    if (bytes_left(&bytes) > LONGEST_ORBFLOW_FRAME) {
        scanner_break(&demux->scanner, bytes_left(&bytes));
        bytes_take(&bytes, bytes_left(&bytes));
    }
    vector_drop_leading(&demux->pending, demux->pending.count - bytes_left(&bytes));
}

static void pass_on(struct demux *demux, size_t held_back)
{
    struct bytes bytes = buffer_bytes(&demux->pending);
    struct deframed frame;

    if (!demux->is_settled)
        demux_settle(demux, bytes);
    if (!demux->is_framed) {
        scanner_feed(&demux->scanner, bytes.next, bytes_left(&bytes));
        demux->pending.count = 0;
        return;
    }
    if (demux->is_orbflow) {
        pass_on_orbflow(demux, bytes);
        return;
    }

    size_t lead = MIN(demux->lead, bytes_left(&bytes));
    bytes_take(&bytes, lead);
    demux->lead -= lead;
    if (lead && demux->trace_id)
        scanner_break(&demux->scanner, lead);
    while (bytes_left(&bytes) > held_back && deframer_take(&demux->deframer, &bytes, &frame))
        pass_on_frame(demux, &frame);

    /* What yields no frame is syncs and padding, which an idle port sends without end. */
    if (bytes_left(&bytes) > ENOUGH_TO_SETTLE)
        bytes_take(&bytes, (bytes_left(&bytes) - DEFRAMER_LOOKAHEAD) & ~(size_t)3);
    vector_drop_leading(&demux->pending, demux->pending.count - bytes_left(&bytes));
}

void demux_feed(struct demux *demux, const uint8_t *data, size_t size)
{
    if (demux->is_settled && !demux->is_framed) {
        scanner_feed(&demux->scanner, data, size);
        return;
    }

    buffer_put(&demux->pending, data, size);
    if (demux->is_settled || demux->pending.count >= ENOUGH_TO_SETTLE)
        pass_on(demux, DEFRAMER_LOOKAHEAD);
}

void demux_flush(struct demux *demux)
{
    if (demux->pending.count)
        pass_on(demux, 0);
    scanner_flush(&demux->scanner);
}

void demux_break(struct demux *demux)
{
    demux_flush(demux);
    if (demux->is_orbflow && demux->pending.count)
        scanner_break(&demux->scanner, demux->pending.count);
    scanner_break(&demux->scanner, 0);
    demux->pending.count = 0;
    demux->deframer.is_in_doubt = true;
}

char *demux_list_ids(const struct tpiu_ids *ids)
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

bool demux_check_source(const struct demux *demux, const char *name, struct error *error)
{
    if (!demux->is_framed || (demux->trace_id && demux->sources.has[demux->trace_id]))
        return true;

    AUTO_FREE char *sources = demux_list_ids(&demux->sources);
    if (demux->trace_id) {
        error_set(error, ERROR_NOT_FOUND, "%s has no trace source %u", name, demux->trace_id);
        error_advise(error, "its frames hold: %s", sources ? sources : "none");
    } else {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s holds no ITM data: its %s frames have only source %s, which is something "
                  "else, such as ETM instruction trace",
                  name, demux_frame_name(demux), sources ? sources : "0");
        error_advise(error, "turn on the ITM and PC sampling, as `sonde record swo` does");
    }
    return false;
}

void demux_free(struct demux *demux)
{
    vector_free(&demux->pending);
    vector_free(&demux->orbflow_frame.data);
    scanner_free(&demux->scanner);
}
