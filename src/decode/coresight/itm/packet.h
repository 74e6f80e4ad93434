/* ITM and DWT packets: Armv7-M Architecture Reference Manual, appendix D4, and Armv8-M's additions.
 */
#ifndef DECODE_CORESIGHT_ITM_PACKET_H
#define DECODE_CORESIGHT_ITM_PACKET_H

#include "base/bytes.h"

#define ITM_SAMPLE_HEADER 0x17
#define ITM_SAMPLE_SIZE 5
#define ITM_PROHIBITED_PACKET 0xff15
#define ITM_PROHIBITED_SIZE 2
#define ITM_OVERFLOW_HEADER 0x70
#define ITM_LONGEST_PACKET 7
#define ITM_PORTS_A_PAGE 32
#define ITM_PORTS 256
#define ITM_EXCEPTIONS 512

/* Those that a packet can number. A recording lists their variables' names, with "-" for none. */
#define ITM_COMPARATORS 4
#define ITM_NAME_SEPARATOR ", "

/* Beside each: what `value` and `index` hold. */
enum itm_kind {
    ITM_SAMPLE,       /* the PC */
    ITM_SLEEP,        /* a sample of a sleeping core */
    ITM_PROHIBITED,   /* a sample of code that may not be traced */
    ITM_OVERFLOW,     /* the chip dropped packets */
    ITM_SOFTWARE,     /* what was written; the port, within its page */
    ITM_EXCEPTION,    /* its number; an enum itm_action */
    ITM_TIMESTAMP,    /* ticks since the last; bit 0 if it was late, bit 1 if its packet was */
    ITM_GLOBAL_LOW,   /* bits 25:0; bit 0 if the clock changed, bit 1 if the high part did */
    ITM_GLOBAL_HIGH,  /* bits 26 and up */
    ITM_COUNTER,      /* a bit for each counter that wrapped */
    ITM_PMU,          /* the same, for Armv8.1-M's counters */
    ITM_DATA_MATCH,   /* nothing; the comparator */
    ITM_DATA_PC,      /* the PC, or its low part; the comparator */
    ITM_DATA_ADDRESS, /* the address, or its low part; the comparator */
    ITM_DATA_READ,    /* the value; the comparator */
    ITM_DATA_WRITE,   /* the same */
    ITM_PAGE,         /* the page of stimulus ports */
    ITM_EXTENSION,    /* its bits; 1 if it is from hardware */
    ITM_SYNC,
    ITM_IDLE,   /* zeros beyond those that a sync needs */
    ITM_DAMAGE, /* no packet starts here */
    ITM_CUT,    /* the bytes end inside a packet */
    ITM_KINDS,
};

enum itm_action {
    ITM_ENTER = 1,
    ITM_EXIT,
    ITM_RETURN, /* to the exception of this number; 0 is thread mode */
};

struct itm_packet {
    enum itm_kind kind;
    unsigned index;
    size_t size; /* with its header; never 0 */
    uint64_t value;
};

/* The packet that the bytes start with. There is at least one byte. */
struct itm_packet itm_parse(struct bytes bytes);

const char *itm_kind_name(enum itm_kind kind);

/* What a plain reading makes of some bytes, moving on by one wherever no packet starts. */
struct itm_survey {
    size_t packets;
    size_t faults;
    size_t samples;
    size_t timestamps;
};

struct itm_survey itm_survey(struct bytes bytes);

/* A quick itm_parse() for a local timestamp alone. Returns its size, or 0 for any other packet. */
static inline size_t itm_timestamp_at(const uint8_t packet[ITM_LONGEST_PACKET], uint32_t *ticks)
{
    unsigned header = packet[0];
    if ((header & 0xcf) != 0xc0) {
        *ticks = header >> 4;
        return !(header & 0x8f) && header && header != ITM_OVERFLOW_HEADER;
    }

    *ticks = 0;
    for (size_t size = 1; size <= 4; size++) {
        *ticks |= (packet[size] & 0x7fU) << 7 * (size - 1);
        if (!(packet[size] & 0x80))
            return size + 1;
    }
    return 0;
}

/* The PC of a whole sample packet. */
static inline uint32_t itm_sampled_pc(const uint8_t packet[ITM_SAMPLE_SIZE])
{
    return packet[1] | (uint32_t)packet[2] << 8 | (uint32_t)packet[3] << 16 |
           (uint32_t)packet[4] << 24;
}

#endif
