/*
 * ITM packets and TPIU frames, without the search for framing that takes most of the swo target's
 * time. The first byte is a size: in pieces of that size, the rest must give the same packets.
 */
#include "decode/coresight/framing/demux.h"

#include "fuzz.h"

#define CODE_START 0x08000000
#define SOURCE 1

struct digest {
    struct packet_sink sink;
    uint64_t value;
};

static void add_packet(struct packet_sink *sink, const struct itm_packet *packet, uint64_t offset)
{
    struct digest *digest = CONTAINER_OF(sink, struct digest, sink);

    digest->value = digest->value * 1000003 + (offset << 8 | packet->kind);
}

static uint64_t decode(struct bytes input, bool is_framed, size_t piece)
{
    struct digest digest = {.sink.take = add_packet};
    struct demux demux = {
        .trace_id = SOURCE,
        .is_settled = true,
        .is_framed = is_framed,
        .deframer = {.known.has[SOURCE] = true, .id = TPIU_NO_ID},
        .scanner.sink = &digest.sink,
    };

    scanner_expect_code(&demux.scanner, CODE_START, 1);
    while (bytes_left(&input)) {
        size_t size = MIN(piece, bytes_left(&input));
        demux_feed(&demux, bytes_take(&input, size), size);
    }
    demux_flush(&demux);
    demux_free(&demux);
    return digest.value;
}

static void compare_splits(struct bytes input, bool is_framed)
{
    size_t piece = 1 + bytes_fixed(&input, 1);

    assert(decode(input, is_framed, SIZE_MAX) == decode(input, is_framed, piece));
}

void fuzz_itm(struct bytes input)
{
    compare_splits(input, false);
}

void fuzz_tpiu(struct bytes input)
{
    compare_splits(input, true);
}
