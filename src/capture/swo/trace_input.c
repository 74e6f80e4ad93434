#include "capture/swo/trace_input.h"

#include "base/escape.h"
#include "os/time.h"

/* Bytes are taken to have been in the debug probe and the kernel for no longer than this. */
#define LONGEST_DELAY (250 * MILLISECOND)

void trace_input_start(struct trace_input *input, enum unit unit, const struct capture_plan *plan)
{
    *input = (struct trace_input){.plan = plan, .origin = time_now()};
    input->catalog = plan->catalog;
    swo_decoder_add_types(input->catalog, unit);
    input->decoder = swo_decoder_create(input->catalog, plan->images, LIVE_CAPTURE_NAME);
    input->decoder->pc_cache.keeps_sites = true;
}

/* The present moment on the events' clock. */
static uint64_t now_of(const struct trace_input *input)
{
    return time_now() - input->origin;
}

uint64_t trace_input_mark_time(struct trace_input *input)
{
    return input->segment.earliest = now_of(input);
}

/* Shows the lines among the events on their way to a sink, which may be null. */
struct line_printer {
    struct sink sink;
    const struct capture_plan *plan;
    struct sink *output;
};

static bool print_lines(struct sink *sink, const struct batch *batch, struct error *error)
{
    const struct line_printer *printer = CONTAINER_OF(sink, struct line_printer, sink);

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        const struct detail *line = detail_as(event_detail(batch, event), DETAIL_TEXT);
        if (event->kind == EVENT_MARK && line && line->text) {
            AUTO_FREE char *shown = escape_text(line->text, ESCAPE_PLAIN);
            capture_notify(printer->plan, "firmware: %s", shown);
        }
    }
    return !printer->output || printer->output->take(printer->output, batch, error);
}

/* Where the decoder's events go. */
static struct sink *event_sink(const struct trace_input *input, struct sink *sink,
                               struct line_printer *printer)
{
    *printer =
        (struct line_printer){{print_lines}, input->plan, sink && !sink->take_raw ? sink : NULL};
    return input->prints ? &printer->sink : printer->output;
}

static bool pass_on(struct trace_input *input, const struct segment *segment, struct sink *sink,
                    struct error *error)
{
    struct line_printer printer;
    struct sink *events = event_sink(input, sink, &printer);

    if (!sink || !sink->take_raw)
        return swo_decoder_feed(input->decoder, segment, events, error);

    /* Decoding comes first, so that the names are in the file before the bytes that need them. */
    uint64_t packets = swo_decoder_packet_count(input->decoder);
    swo_decoder_feed(input->decoder, segment, events, error);

    input->encoded.count = 0;
    segment_put(&input->encoded, segment);
    struct raw_piece piece = {
        .data = input->encoded.items,
        .size = input->encoded.count,
        .start = segment->earliest,
        .end = input->last_delivery,
        .events = (uint32_t)(swo_decoder_packet_count(input->decoder) - packets),
    };
    return sink->take_raw(sink, &piece, error);
}

/* With no clock of the chip's to go by, the time of arrival is the best there is. */
static uint64_t earliest_time(const struct trace_input *input, uint64_t now)
{
    const struct segment *segment = &input->segment;
    bool has_clock = segment->hertz && (segment->period || input->decoder->is_stamped);
    uint64_t before = input->last_delivery;

    return MAX(segment->earliest, has_clock ? before - MIN(before, LONGEST_DELAY) : now);
}

bool trace_input_deliver(struct trace_input *input, bool is_at_rest, struct sink *sink,
                         struct error *error)
{
    struct bytes rest = buffer_bytes(&input->arrived);
    size_t largest = sink && sink->take_raw ? sink->raw_piece_size : RAW_LARGEST_PIECE / 2;
    uint64_t now = now_of(input);
    struct segment segment = input->segment;
    bool ok = true;

    segment.earliest = earliest_time(input, now);
    segment.latest = input->is_bounded ? now : 0;
    input->last_delivery = now;
    if (!bytes_left(&rest) && !(is_at_rest && input->decoder->bytes))
        return true;

    do {
        size_t size = MIN(bytes_left(&rest), largest);
        segment.bytes = bytes_over(bytes_take(&rest, size), size);
        segment.flags |= is_at_rest && !bytes_left(&rest) ? SEGMENT_RESTS : 0;
        ok = pass_on(input, &segment, sink, error);
        segment.flags &= ~(uint64_t)SEGMENT_RESUMES;
    } while (ok && bytes_left(&rest));

    input->arrived.count = 0;
    input->segment.flags &= ~(uint64_t)SEGMENT_RESUMES;
    return ok;
}

bool trace_input_finish(struct trace_input *input, struct sink *sink, struct error *error)
{
    struct line_printer printer;

    return trace_input_deliver(input, true, sink, error) &&
           swo_decoder_finish(input->decoder, event_sink(input, sink, &printer), error);
}

void trace_input_free(struct trace_input *input)
{
    swo_decoder_free(input->decoder);
    vector_free(&input->arrived);
    vector_free(&input->encoded);
}
