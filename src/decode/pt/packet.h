/* The packets of a trace. See the Intel SDM, volume 3, "Trace Packets and Data Types". */
#ifndef DECODE_PT_PACKET_H
#define DECODE_PT_PACKET_H

#include "base/bytes.h"

#define PT_PSB_SIZE 16

enum pt_packet_type {
    PT_BAD, /* no packet starts with these bytes */
    PT_CUT, /* the bytes end first */
    PT_PAD,
    PT_TNT, /* the payload's highest bit only marks the start; the oldest branch is next */
    PT_TIP, /* these four have the whole address, and as `extra` its compression: 0 if absent */
    PT_TIP_ENABLE,
    PT_TIP_DISABLE,
    PT_FUP,
    PT_PSB,
    PT_PSB_END,
    PT_OVERFLOW,
    PT_STOP,
    PT_MODE_EXEC,
    PT_MODE_TSX,
    PT_PIP,
    PT_VMCS,
    PT_TSC,
    PT_TMA, /* the crystal clock; `extra` is the fast counter */
    PT_MTC,
    PT_CYC,
    PT_CBR,
    PT_MAINTENANCE,
    PT_PTWRITE,
    PT_EXEC_STOP,
    PT_MWAIT,
    PT_POWER_ENTRY,
    PT_POWER_EXIT,
    PT_BLOCK_BEGIN,
    PT_BLOCK_ITEM,
    PT_BLOCK_END,
    PT_CONTROL_EVENT,
    PT_EVENT_DATA,
    PT_TRIGGER,
    PT_INVALID, /* a TMA that erratum SKZ84 has corrupted, with the stray byte after it */
    PT_PACKET_TYPES,
};

/* Of the payloads of the two mode packets. */
enum pt_mode_bit {
    PT_MODE_LONG = 1,
    PT_MODE_32_BITS = 2,
    PT_MODE_IN_TRANSACTION = 1,
    PT_MODE_ABORTED = 2,
};

struct pt_packet {
    enum pt_packet_type type;
    uint32_t extra;
    uint64_t payload;
    bool owns_fup; /* the next FUP says where this happened, and is no branch */
};

/* Start it all zero but for the bytes, at a PSB. */
struct pt_reader {
    struct bytes bytes;
    uint64_t last_address;
    unsigned item_size; /* between BBP and BEP, where some TNT codes mean BIP; else 0 */
};

/* Any packet. After PT_BAD or PT_CUT, nothing has been taken. */
struct pt_packet pt_packet_read(struct pt_reader *reader);

/* After PT_BAD or PT_CUT: goes to the next PSB, which the packet before may have run into. */
void pt_packet_skip_damage(struct pt_reader *reader);

/* The type of the next packet that is more than padding or a note of the time or the mode. */
enum pt_packet_type pt_packet_peek(struct pt_reader reader);

/* The first PSB, or null. */
const uint8_t *pt_packet_find_psb(struct bytes bytes);

const char *pt_packet_name(enum pt_packet_type type);

/* Whether a packet that starts with this byte is a TNT of that byte alone. */
static inline bool pt_packet_is_short_tnt(const struct pt_reader *reader, uint8_t first)
{
    return !(first & 1) && first > 2 && !(reader->item_size && (first & 7) == 4);
}

/* Takes a TIP whose bytes replace the lowest of `last_address`, if one is next. */
static inline bool pt_packet_take_plain_tip(struct pt_reader *reader)
{
    static const uint8_t sizes[256] = {[0x2d] = 2, [0x4d] = 4, [0x8d] = 6, [0xcd] = 8};
    unsigned size = sizes[*reader->bytes.next];
    uint64_t payload;
    if (!size || bytes_left(&reader->bytes) <= sizeof(payload))
        return false;

    memcpy(&payload, reader->bytes.next + 1, sizeof(payload));
    reader->last_address ^= (reader->last_address ^ payload) & UINT64_MAX >> (64 - 8 * size);
    reader->bytes.next += 1 + size;
    return true;
}

#endif
