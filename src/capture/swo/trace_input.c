#include "capture/swo/trace_input.h"

/* Bytes are taken to have been in the probe and the kernel for no longer than this. */
#define LONGEST_DELAY (250 * MILLISECOND)

void intake_start(struct intake *intake, enum unit unit, struct library *library)
{
    *intake = (struct intake){.origin = units_now()};
    intake->catalog = decoder_create_catalog(unit);
    intake->decoder = decoder_create(intake->catalog, library, LIVE_CAPTURE_NAME);
    intake->decoder->places.keeps_sites = true;
}

uint64_t intake_now(const struct intake *intake)
{
    return units_now() - intake->origin;
}

uint64_t intake_mark_time(struct intake *intake)
{
    return intake->stretch.earliest = intake_now(intake);
}

static bool pass_on(struct intake *intake, const struct stretch *stretch, struct sink *sink,
                    struct error *error)
{
    if (!sink || !sink->take_raw)
        return decoder_feed(intake->decoder, stretch, sink, error);

    /* Decoding comes first, so that the names are in the file before the bytes that need them. */
    uint64_t packets = decoder_packet_count(intake->decoder);
    decoder_feed(intake->decoder, stretch, NULL, error);

    intake->encoded.count = 0;
    stretch_put(&intake->encoded, stretch);
    struct raw_piece piece = {
        .data = intake->encoded.items,
        .size = intake->encoded.count,
        .start = stretch->earliest,
        .end = intake->last_delivery,
        .events = (uint32_t)(decoder_packet_count(intake->decoder) - packets),
    };
    return sink->take_raw(sink, &piece, error);
}

/* With no clock of the chip's to go by, the time of arrival is the best there is. */
static uint64_t earliest_time(const struct intake *intake, uint64_t now)
{
    const struct stretch *stretch = &intake->stretch;
    bool has_clock = stretch->hertz && (stretch->period || intake->decoder->is_stamped);
    uint64_t before = intake->last_delivery;

    return MAX(stretch->earliest, has_clock ? before - MIN(before, LONGEST_DELAY) : now);
}

bool intake_deliver(struct intake *intake, bool is_at_rest, struct sink *sink, struct error *error)
{
    struct bytes rest = bytes_over(intake->arrived.items, intake->arrived.count);
    size_t largest = sink && sink->take_raw ? sink->raw_piece_size : RAW_LARGEST_PIECE / 2;
    uint64_t now = intake_now(intake);
    struct stretch stretch = intake->stretch;
    bool ok = true;

    stretch.earliest = earliest_time(intake, now);
    stretch.latest = intake->is_bounded ? now : 0;
    intake->last_delivery = now;
    if (!bytes_left(&rest) && !(is_at_rest && intake->decoder->bytes))
        return true;

    do {
        size_t size = MIN(bytes_left(&rest), largest);
        stretch.bytes = bytes_over(bytes_take(&rest, size), size);
        stretch.flags |= is_at_rest && !bytes_left(&rest) ? STRETCH_RESTS : 0;
        ok = pass_on(intake, &stretch, sink, error);
    } while (ok && bytes_left(&rest));

    intake->arrived.count = 0;
    return ok;
}

bool intake_finish(struct intake *intake, struct sink *sink, struct error *error)
{
    return intake_deliver(intake, true, sink, error) &&
           decoder_finish(intake->decoder, sink && !sink->take_raw ? sink : NULL, error);
}

void intake_free(struct intake *intake)
{
    decoder_free(intake->decoder);
    catalog_free(intake->catalog);
    vector_free(&intake->arrived);
    vector_free(&intake->encoded);
}
