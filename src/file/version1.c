#include "file/version1.h"

/* The capabilities that stood for a kind of track. */
#define HAD_SAMPLES (1U << 3)
#define HAD_INTERRUPTS (1U << 5)

/* Handlers had a thread of their own, beside the core's. */
#define HANDLERS_TID 2

#define UNCODED "uncoded"

static const struct {
    const char *code;
    const char *start;
} wordings[] = {
    {GAP_FILE_DAMAGED, "part of the file is damaged"},
    {GAP_PT_DATA_LOST, "trace data was lost before it could be saved"},
    {GAP_PT_SIDEBAND_LOST, "the kernel dropped records of mappings and context switches"},
    {GAP_SWO_DAMAGED, "bytes were lost or damaged between the chip and sonde"},
    {GAP_SWO_OVERFLOW, "the chip's trace FIFO overflowed"},
    {WARNING_LIST_KERNEL_ONLY, "in perf.data a symbol list names only the kernel"},
    {WARNING_NO_SYMBOLS, "functions are shown as addresses"},
};

static enum track_kind kind_of(const char *source, unsigned capabilities)
{
    if (capabilities & HAD_SAMPLES)
        return TRACK_SAMPLES;
    if ((capabilities & (HAS_RESULTS | HAS_STACKS)) == HAS_RESULTS)
        return TRACK_SYSCALLS;
    return strcmp(source, "pt") == 0 ? TRACK_INSTRUCTIONS : TRACK_CALLS;
}

void version1_set_profile(struct catalog *catalog, const char *source, enum unit unit,
                          unsigned capabilities, enum unit weight_unit, enum unit sample_clock)
{
    enum unit clock = capabilities & HAD_SAMPLES ? sample_clock : unit;
    struct track_type type = track_type_timed(kind_of(source, capabilities), source, clock,
                                              capabilities & ~(HAD_SAMPLES | HAD_INTERRUPTS));
    type.unit = unit;
    type.weight_unit = weight_unit;
    catalog_set_type(catalog, 0, type);

    if (capabilities & HAD_INTERRUPTS)
        catalog_set_type(
            catalog, 1,
            track_type_timed(TRACK_INTERRUPTS, source, clock,
                             HAS_CALL_COUNTS | HAS_STACKS | (capabilities & HAS_TIMELINE)));
}

void version1_set_track(struct catalog *catalog, uint32_t thread, uint32_t probe_cost)
{
    struct track_type *interrupts = catalog_find_type(catalog, TRACK_INTERRUPTS);
    bool has_handlers = interrupts && catalog->threads.items[thread].tid == HANDLERS_TID;

    catalog_set_track(catalog, thread,
                      (struct track){has_handlers ? interrupts : catalog_reach_type(catalog, 0),
                                     thread, .is_of_processor = interrupts,
                                     .probe_cost = probe_cost});
}

struct message version1_read_warning(struct bytes *fields)
{
    struct message message = {text_copy(UNCODED), bytes_text_or_empty(fields)};

    for (size_t i = 0; i < COUNT_OF(wordings); i++) {
        if (text_after(message.text, wordings[i].start))
            text_replace(&message.code, text_copy(wordings[i].code));
    }
    return message;
}

/* Gaps of one code are told apart by their fields. */
struct message version1_read_gap(struct bytes *fields)
{
    struct message cause = version1_read_warning(fields);

    if (strcmp(cause.code, UNCODED) == 0)
        message_add_field(&cause, "cause", field_of_text(cause.text));
    return cause;
}

struct message version1_read_metadata(struct bytes *fields)
{
    struct message entry = {.code = bytes_text_or_empty(fields)};
    entry.text = bytes_text_or_empty(fields);

    if (strcmp(entry.code, METADATA_ENDED) == 0) {
        const char *status = text_after(entry.text, "exit status ");
        const char *signal = text_after(entry.text, "killed by ");
        if (status)
            message_add_field(&entry, "status", field_of_count(strtoull(status, NULL, 10)));
        if (signal)
            message_add_field(&entry, "signal", field_of_text(signal));
    } else if (strcmp(entry.code, METADATA_ANCHOR) == 0) {
        char *rest;
        struct field address = {
            .type = FIELD_ADDRESS, .text = "", .number = strtoull(entry.text, &rest, 16)};
        if (*rest == ' ') {
            message_add_field(&entry, "address", address);
            message_add_field(&entry, "symbol", field_of_text(rest + 1));
        }
    }
    return entry;
}

/* It kept the periods of every perf event, but had no unit for most. */
void version1_finish(struct catalog *catalog)
{
    struct track_type *type = catalog_reach_type(catalog, 0);

    if (type->weight_unit == UNIT_SAMPLES && metadata_find(metadata_of(catalog), METADATA_EVENT))
        type->weight_unit = UNIT_EVENTS;
}

enum detail_type version1_detail_type(enum track_kind track, unsigned event, size_t value_count)
{
    switch (event) {
    case EVENT_SUMMARY:
        return value_count >= LATENCY_COUNTS ? DETAIL_LATENCIES : DETAIL_SUMMARY;
    case EVENT_SAMPLE:
        return DETAIL_SAMPLE;
    case EVENT_BLOCK:
        return DETAIL_BLOCK;
    default:
        return !value_count                ? DETAIL_TEXT
               : track == TRACK_INTERRUPTS ? DETAIL_INTERRUPT
                                           : DETAIL_RESULT;
    }
}
