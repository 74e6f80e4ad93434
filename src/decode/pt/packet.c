#include "decode/pt/packet.h"

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define EXTENDED 0x02
#define LONGEST_CYC 10
#define TMA_RESERVED_BITS UINT64_C(0xfe00ff0000)
#define CFE_HAS_ADDRESS 0x80

/* A packet of fixed size: its opcode, and then a payload of at most 8 bytes. */
struct packet_layout {
    uint8_t type;
    uint8_t opcode_size;
    uint8_t payload_size;
    bool owns_fup;
};

/* By the byte that follows EXTENDED. */
static const struct packet_layout extended_layouts[256] = {
    [0x03] = {PT_CBR, 2, 2},
    [0x12] = {PT_PTWRITE, 2, 4},
    [0x13] = {PT_CONTROL_EVENT, 2, 2},
    [0x22] = {PT_POWER_ENTRY, 2, 2},
    [0x23] = {PT_PSB_END, 2, 0},
    [0x32] = {PT_PTWRITE, 2, 8},
    [0x33] = {PT_BLOCK_END, 2, 0},
    [0x43] = {PT_PIP, 2, 6},
    [0x53] = {PT_EVENT_DATA, 3, 8},
    [0x62] = {PT_EXEC_STOP, 2, 0},
    [0x63] = {PT_BLOCK_BEGIN, 2, 1},
    [0x73] = {PT_TMA, 2, 5},
    [0x82] = {PT_PSB, PT_PSB_SIZE, 0},
    [0x83] = {PT_STOP, 2, 0},
    [0x92] = {PT_PTWRITE, 2, 4, true},
    [0xa2] = {PT_POWER_EXIT, 2, 5},
    [0xa3] = {PT_TNT, 2, 6},
    [0xb2] = {PT_PTWRITE, 2, 8, true},
    [0xb3] = {PT_BLOCK_END, 2, 0, true},
    [0xc2] = {PT_MWAIT, 2, 8},
    [0xc3] = {PT_MAINTENANCE, 3, 8},
    [0xc8] = {PT_VMCS, 2, 5},
    [0xe2] = {PT_EXEC_STOP, 2, 0, true},
    [0xf3] = {PT_OVERFLOW, 2, 0},
};

static inline struct pt_packet take(struct pt_reader *reader, struct packet_layout layout)
{
    struct pt_packet packet = {.type = layout.type, .owns_fup = layout.owns_fup};
    size_t left = bytes_left(&reader->bytes);
    if (left < (size_t)layout.opcode_size + layout.payload_size)
        return (struct pt_packet){.type = PT_CUT};

    const uint8_t *payload = reader->bytes.next + layout.opcode_size;
    if (LIKELY(left >= layout.opcode_size + sizeof(uint64_t))) {
        memcpy(&packet.payload, payload, sizeof(uint64_t));
        if (layout.payload_size < sizeof(uint64_t))
            packet.payload &= (UINT64_C(1) << 8 * layout.payload_size) - 1;
    } else {
        memcpy(&packet.payload, payload, layout.payload_size);
    }
    reader->bytes.next = payload + layout.payload_size;
    return packet;
}

/* "IP Compression": the payload replaces the low bytes of the last address. */
static struct pt_packet take_address(struct pt_reader *reader, enum pt_packet_type type)
{
    enum {
        SIGN_EXTENDED = 3
    };
    static const int8_t sizes[] = {0, 2, 4, 6, 6, -1, 8, -1};
    unsigned compression = *reader->bytes.next >> 5;
    if (sizes[compression] < 0)
        return (struct pt_packet){.type = PT_BAD};

    uint8_t size = (uint8_t)sizes[compression];
    struct pt_packet packet = take(reader, (struct packet_layout){type, 1, size});
    if (packet.type == PT_CUT || !size)
        return packet;

    if (compression == SIGN_EXTENDED)
        packet.payload = (uint64_t)((int64_t)(packet.payload << 16) >> 16);
    else if (size < sizeof(uint64_t))
        packet.payload |= reader->last_address >> 8 * size << 8 * size;
    packet.extra = compression;
    reader->last_address = packet.payload;
    return packet;
}

static struct pt_packet take_cycles(struct pt_reader *reader)
{
    const uint8_t *next = reader->bytes.next;
    struct pt_packet packet = {.type = PT_CYC, .payload = *next >> 3};

    bool has_more = *next++ & 4;
    for (unsigned shift = 5; has_more; shift += 7) {
        if (next == reader->bytes.end)
            return (struct pt_packet){.type = PT_CUT};
        if (next - reader->bytes.next == LONGEST_CYC)
            return (struct pt_packet){.type = PT_BAD};
        packet.payload |= (uint64_t)(*next >> 1) << shift;
        has_more = *next++ & 1;
    }
    reader->bytes.next = next;
    return packet;
}

static struct pt_packet take_mode(struct pt_reader *reader)
{
    if (bytes_left(&reader->bytes) > 1 && reader->bytes.next[1] >> 5 > 1)
        return (struct pt_packet){.type = PT_BAD};

    struct pt_packet packet = take(reader, (struct packet_layout){PT_MODE_EXEC, 1, 1});
    if (packet.payload >> 5)
        packet.type = PT_MODE_TSX;
    packet.payload &= 0x1f;
    return packet;
}

static struct pt_packet take_trigger(struct pt_reader *reader)
{
    enum {
        HAS_COUNT = 0x40,
        HAS_ADDRESS = 0x80
    };
    uint8_t flags = bytes_left(&reader->bytes) > 1 ? reader->bytes.next[1] : 0;

    return take(reader, (struct packet_layout){PT_TRIGGER, 1, flags & HAS_COUNT ? 4 : 2,
                                               (flags & HAS_ADDRESS) != 0});
}

static bool is_well_formed(const struct pt_packet *packet, const uint8_t *start)
{
    return packet->type == PT_PSB           ? memcmp(start, PSB, PT_PSB_SIZE) == 0
           : packet->type == PT_MAINTENANCE ? start[2] == 0x88
           : packet->type == PT_TNT         ? packet->payload != 0
                                            : true;
}

static struct pt_packet take_extended(struct pt_reader *reader)
{
    const uint8_t *start = reader->bytes.next;
    if (bytes_left(&reader->bytes) < 2)
        return (struct pt_packet){.type = PT_CUT};

    struct pt_packet packet = take(reader, extended_layouts[start[1]]);
    if (!is_well_formed(&packet, start)) {
        reader->bytes.next = start;
        return (struct pt_packet){.type = PT_BAD};
    }

    switch (packet.type) {
    case PT_PSB:
    case PT_OVERFLOW:
        reader->last_address = 0;
        reader->item_size = 0;
        break;
    case PT_CONTROL_EVENT:
        packet.owns_fup = packet.payload & CFE_HAS_ADDRESS;
        break;
    case PT_TMA:
        if (packet.payload & TMA_RESERVED_BITS)
            return take(reader, (struct packet_layout){PT_INVALID, 1, 0});
        packet.extra = packet.payload >> 24 & 0x1ff;
        packet.payload &= 0xffff;
        break;
    case PT_PIP:
        packet.extra = packet.payload & 1;
        packet.payload = packet.payload >> 1 << 5;
        break;
    case PT_VMCS:
        packet.payload <<= 12;
        break;
    case PT_CBR:
        packet.payload &= 0xff;
        break;
    case PT_BLOCK_BEGIN:
        reader->item_size = packet.payload & 0x80 ? 4 : 8;
        break;
    case PT_BLOCK_END:
        reader->item_size = 0;
        break;
    default:
        break;
    }
    return packet;
}

struct pt_packet pt_packet_read(struct pt_reader *reader)
{
    if (!bytes_left(&reader->bytes))
        return (struct pt_packet){.type = PT_CUT};

    uint8_t first = *reader->bytes.next;
    if ((first & 0x1f) == 0x0d)
        return take_address(reader, PT_TIP);
    if ((first & 3) == 3)
        return take_cycles(reader);
    if (pt_packet_is_short_tnt(reader, first)) {
        reader->bytes.next++;
        return (struct pt_packet){.type = PT_TNT, .payload = first >> 1};
    }

    switch (first) {
    case 0x00:
        return take(reader, (struct packet_layout){PT_PAD, 1, 0});
    case EXTENDED:
        return take_extended(reader);
    case 0x19:
        return take(reader, (struct packet_layout){PT_TSC, 1, 7});
    case 0x59:
        return take(reader, (struct packet_layout){PT_MTC, 1, 1});
    case 0x99:
        return take_mode(reader);
    case 0xd9:
        return take_trigger(reader);
    default:
        break;
    }

    switch (first & 0x1f) {
    case 0x01:
        return take_address(reader, PT_TIP_DISABLE);
    case 0x11:
        return take_address(reader, PT_TIP_ENABLE);
    case 0x1d:
        return take_address(reader, PT_FUP);
    default:
        return first & 1
                   ? (struct pt_packet){.type = PT_BAD}
                   : take(reader, (struct packet_layout){PT_BLOCK_ITEM, 1, reader->item_size});
    }
}

const uint8_t *pt_packet_find_psb(struct bytes bytes)
{
    const uint8_t *psb = memmem(bytes.next, bytes_left(&bytes), PSB, PT_PSB_SIZE);
    if (!psb)
        return NULL;

    /* The payload before it may end in the same two bytes, so count back from the pattern's end. */
    const uint8_t *end = psb + PT_PSB_SIZE;
    while (bytes.end - end >= 2 && memcmp(end, PSB, 2) == 0)
        end += 2;
    return psb + (end - psb) % PT_PSB_SIZE;
}

void pt_packet_skip_damage(struct pt_reader *reader)
{
    /* Reading began with a whole PSB, so these bytes are there. */
    struct bytes rest = {reader->bytes.next - (PT_PSB_SIZE - 1), reader->bytes.end};
    const uint8_t *psb = pt_packet_find_psb(rest);

    reader->bytes.next = psb ? psb : reader->bytes.end;
}

enum pt_packet_type pt_packet_peek(struct pt_reader reader)
{
    const unsigned most_passed = 64;

    for (unsigned passed = 0; passed < most_passed; passed++) {
        enum pt_packet_type type = pt_packet_read(&reader).type;
        if (type != PT_PAD && type != PT_MODE_EXEC && (type < PT_PIP || type > PT_CBR))
            return type;
    }
    return PT_PAD;
}

const char *pt_packet_name(enum pt_packet_type type)
{
    static const char *const names[PT_PACKET_TYPES] = {
        [PT_BAD] = "bad",
        [PT_CUT] = "cut",
        [PT_PAD] = "pad",
        [PT_TNT] = "tnt",
        [PT_TIP] = "tip",
        [PT_TIP_ENABLE] = "tip.pge",
        [PT_TIP_DISABLE] = "tip.pgd",
        [PT_FUP] = "fup",
        [PT_PSB] = "psb",
        [PT_PSB_END] = "psbend",
        [PT_OVERFLOW] = "ovf",
        [PT_STOP] = "stop",
        [PT_MODE_EXEC] = "mode.exec",
        [PT_MODE_TSX] = "mode.tsx",
        [PT_PIP] = "pip",
        [PT_VMCS] = "vmcs",
        [PT_TSC] = "tsc",
        [PT_TMA] = "tma",
        [PT_MTC] = "mtc",
        [PT_CYC] = "cyc",
        [PT_CBR] = "cbr",
        [PT_MAINTENANCE] = "mnt",
        [PT_PTWRITE] = "ptw",
        [PT_EXEC_STOP] = "exstop",
        [PT_MWAIT] = "mwait",
        [PT_POWER_ENTRY] = "pwre",
        [PT_POWER_EXIT] = "pwrx",
        [PT_BLOCK_BEGIN] = "bbp",
        [PT_BLOCK_ITEM] = "bip",
        [PT_BLOCK_END] = "bep",
        [PT_CONTROL_EVENT] = "cfe",
        [PT_EVENT_DATA] = "evd",
        [PT_TRIGGER] = "trig",
        [PT_INVALID] = "invalid",
    };
    return names[type];
}
