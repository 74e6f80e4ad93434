#include "decode/coresight/itm/packet.h"

#define SYNC_ZEROS 5
#define SYNC_END 0x80
#define LONGEST_IDLE 32
#define GLOBAL_LOW_HEADER 0x94
#define GLOBAL_HIGH_HEADER 0xb4
#define GLOBAL_LOW_BITS 26

#define SIZE_FIELD 0x03
#define FROM_HARDWARE 0x04
#define CONTINUES 0x80

/* What bits 7:3 of a hardware packet's header say. */
enum discriminator {
    SOURCE_COUNTER,
    SOURCE_EXCEPTION,
    SOURCE_SAMPLE,
    SOURCE_PMU,
    SOURCE_FIRST_MATCH = 8,
    SOURCE_FIRST_VALUE = 16,
    SOURCE_END = 24,
};

static const struct itm_packet damage = {ITM_DAMAGE, .size = 1};

static struct itm_packet legal_if(bool is_legal, struct itm_packet packet)
{
    return is_legal ? packet : damage;
}

static struct itm_packet parse_zeros(struct bytes *bytes)
{
    size_t zeros = 1;
    uint64_t next = 0;

    while (zeros < LONGEST_IDLE && bytes_left(bytes) && !(next = bytes_fixed(bytes, 1)))
        zeros++;
    if (zeros > SYNC_ZEROS)
        return (struct itm_packet){ITM_IDLE, .size = zeros - SYNC_ZEROS};

    bytes->failed = !next;
    return legal_if(zeros == SYNC_ZEROS && next == SYNC_END,
                    (struct itm_packet){ITM_SYNC, .size = SYNC_ZEROS + 1});
}

/* Seven bits a byte, lowest first. */
static struct itm_packet parse_groups(struct bytes *bytes, struct itm_packet packet, size_t most)
{
    uint64_t group = CONTINUES;

    for (packet.size = 1; (group & CONTINUES) && packet.size <= most; packet.size++) {
        group = bytes_fixed(bytes, 1);
        packet.value |= (group & ~(uint64_t)CONTINUES) << 7 * (packet.size - 1);
    }
    return legal_if(!(group & CONTINUES), packet);
}

static struct itm_packet parse_extension(struct bytes *bytes, unsigned header)
{
    struct itm_packet packet = {ITM_EXTENSION, !!(header & FROM_HARDWARE), 1, header >> 4 & 7};

    if (!(header & (CONTINUES | FROM_HARDWARE)))
        packet.kind = ITM_PAGE;
    for (uint64_t byte = header; (byte & CONTINUES) && packet.size < 5; packet.size++) {
        byte = bytes_fixed(bytes, 1);
        packet.value |= (packet.size == 4 ? byte : byte & ~(uint64_t)CONTINUES)
                        << (3 + 7 * (packet.size - 1));
    }
    return packet;
}

static struct itm_packet parse_protocol(struct bytes *bytes, unsigned header)
{
    if (!header)
        return parse_zeros(bytes);
    if (header == ITM_OVERFLOW_HEADER)
        return (struct itm_packet){ITM_OVERFLOW, .size = 1};
    if ((header & 0x8f) == 0)
        return (struct itm_packet){ITM_TIMESTAMP, 0, 1, header >> 4};
    if ((header & 0xcf) == 0xc0)
        return parse_groups(bytes, (struct itm_packet){ITM_TIMESTAMP, header >> 4 & 3}, 4);
    if ((header & 0x0b) == 0x08)
        return parse_extension(bytes, header);

    if (header == GLOBAL_LOW_HEADER) {
        struct itm_packet packet = parse_groups(bytes, (struct itm_packet){ITM_GLOBAL_LOW}, 4);
        packet.index = (unsigned)(packet.value >> GLOBAL_LOW_BITS);
        packet.value &= (1U << GLOBAL_LOW_BITS) - 1;
        return packet;
    }
    if (header == GLOBAL_HIGH_HEADER) {
        struct itm_packet packet = parse_groups(bytes, (struct itm_packet){ITM_GLOBAL_HIGH}, 6);
        return legal_if(packet.size == 5 || packet.size == 7, packet);
    }
    return damage;
}

static struct itm_packet parse_data_trace(struct itm_packet packet)
{
    unsigned source = packet.index;
    bool is_second = source & 1;

    packet.index = source >> 1 & 3;
    if (source >= SOURCE_FIRST_VALUE)
        packet.kind = is_second ? ITM_DATA_WRITE : ITM_DATA_READ;
    else if (is_second)
        packet.kind = ITM_DATA_ADDRESS;
    else
        packet.kind = packet.size == 2 && (packet.value & 1) ? ITM_DATA_MATCH : ITM_DATA_PC;
    return legal_if(source >= SOURCE_FIRST_MATCH && source < SOURCE_END, packet);
}

static struct itm_packet parse_hardware(struct itm_packet packet)
{
    uint64_t value = packet.value;

    switch (packet.index) {
    case SOURCE_COUNTER:
        return legal_if(packet.size == 2 && value < 0x40,
                        (struct itm_packet){ITM_COUNTER, 0, 2, value});
    case SOURCE_EXCEPTION:
        /* Armv8-M marks a tail chain in bit 14. */
        return legal_if(packet.size == 3 && !(value & 0x8e00) && (value & 0x3000),
                        (struct itm_packet){ITM_EXCEPTION, value >> 12 & 3, 3, value & 0x1ff});
    case SOURCE_SAMPLE:
        if (packet.size == ITM_SAMPLE_SIZE)
            return (struct itm_packet){ITM_SAMPLE, 0, ITM_SAMPLE_SIZE, value};
        return legal_if(packet.size == 2 && (value == 0 || value == 0xff),
                        (struct itm_packet){value ? ITM_PROHIBITED : ITM_SLEEP, 0, 2});
    case SOURCE_PMU:
        return legal_if(packet.size == 2, (struct itm_packet){ITM_PMU, 0, 2, value});
    default:
        return parse_data_trace(packet);
    }
}

struct itm_packet itm_parse(struct bytes bytes)
{
    size_t available = bytes_left(&bytes);
    unsigned header = (unsigned)bytes_fixed(&bytes, 1);
    struct itm_packet packet;

    if (header & SIZE_FIELD) {
        size_t payload = (size_t)1 << ((header & SIZE_FIELD) - 1);
        packet = (struct itm_packet){ITM_SOFTWARE, header >> 3, 1 + payload,
                                     bytes_fixed(&bytes, payload)};
        if (header & FROM_HARDWARE)
            packet = parse_hardware(packet);
    } else {
        packet = parse_protocol(&bytes, header);
    }
    return bytes.failed ? (struct itm_packet){ITM_CUT, .size = available} : packet;
}

const char *itm_kind_name(enum itm_kind kind)
{
    static const char *const names[ITM_KINDS] = {
        [ITM_SAMPLE] = "sample",
        [ITM_SLEEP] = "sleep",
        [ITM_PROHIBITED] = "prohibited",
        [ITM_OVERFLOW] = "overflow",
        [ITM_SOFTWARE] = "software",
        [ITM_EXCEPTION] = "exception",
        [ITM_TIMESTAMP] = "timestamp",
        [ITM_GLOBAL_LOW] = "global-timestamp-low",
        [ITM_GLOBAL_HIGH] = "global-timestamp-high",
        [ITM_COUNTER] = "event-counter",
        [ITM_PMU] = "pmu-overflow",
        [ITM_DATA_MATCH] = "data-match",
        [ITM_DATA_PC] = "data-pc",
        [ITM_DATA_ADDRESS] = "data-address",
        [ITM_DATA_READ] = "data-read",
        [ITM_DATA_WRITE] = "data-write",
        [ITM_PAGE] = "page",
        [ITM_EXTENSION] = "extension",
        [ITM_SYNC] = "sync",
        [ITM_IDLE] = "idle",
        [ITM_DAMAGE] = "skipped",
        [ITM_CUT] = "cut",
    };
    return names[kind];
}

struct itm_survey itm_survey(struct bytes bytes)
{
    struct itm_survey survey = {0};

    while (bytes_left(&bytes)) {
        struct itm_packet packet = itm_parse(bytes);
        bytes_take(&bytes, packet.size);

        /* No chip is known to send an extension, and noise is full of them. */
        if (packet.kind == ITM_DAMAGE || packet.kind == ITM_EXTENSION ||
            (packet.kind == ITM_SAMPLE && (packet.value & 1)))
            survey.faults++;
        else if (packet.kind != ITM_IDLE && packet.kind != ITM_CUT)
            survey.packets++;
        survey.samples += packet.kind == ITM_SAMPLE && !(packet.value & 1);
        survey.timestamps += packet.kind == ITM_TIMESTAMP && packet.size > 1;
    }
    return survey;
}
