#include "capture/rtt/link.h"

#include "capture/openocd/registers.h"

#define WORD(link, member) ((link)->address + (uint32_t)offsetof(struct sonde_rtt_header, member))

/* The rest of the header is the recorder's own. */
#define PROBES_WORDS (offsetof(struct sonde_rtt_header, tail) / sizeof(uint32_t))

/* A probe takes microseconds, so it is only found at work twice if the core has stopped in it. */
#define LOOKS_AT_BUSY_PROBE 8

/* It runs free, with no interrupt, until the firmware sets it up for itself. */
static bool start_systick(struct rtt_link *link, struct error *error)
{
    uint32_t control;
    if (!cortex_m_read(link->core, SYST_CSR, &control, error))
        return false;
    if (control & (SYST_ENABLE | SYST_TICKINT))
        return true;

    link->has_started_systick = true;
    return cortex_m_write(link->core, SYST_RVR, SYST_LONGEST_RELOAD, error) &&
           cortex_m_write(link->core, SYST_CVR, 0, error) &&
           cortex_m_write(link->core, SYST_CSR, SYST_ENABLE | SYST_CORE_CLOCK, error);
}

static bool restore_systick(struct rtt_link *link, struct error *error)
{
    uint32_t reload;
    if (!cortex_m_read(link->core, SYST_CSR, &link->systick_control, error) ||
        !cortex_m_read(link->core, SYST_RVR, &reload, error))
        return false;
    if (!link->has_started_systick || reload != SYST_LONGEST_RELOAD ||
        (link->systick_control & SYST_TICKINT))
        return true;

    link->systick_control = 0;
    return cortex_m_write(link->core, SYST_CSR, 0, error);
}

bool rtt_link_start(struct rtt_link *link, struct error *error)
{
    struct cortex_m *core = link->core;

    /* The key is cleared first, which stops a probe that an earlier recorder left on. */
    for (uint32_t offset = 0; offset < sizeof(link->header); offset += sizeof(uint32_t)) {
        if (!cortex_m_write(core, link->address + offset, 0, error))
            return false;
    }

    for (uint32_t i = 0; i < SONDE_RTT_MOST_KEPT && link->kept_timed[i]; i++) {
        if (!cortex_m_write(core, WORD(link, kept_timed) + 4 * i, link->kept_timed[i], error))
            return false;
    }

    link->tail = link->round = 0;
    link->header = (struct sonde_rtt_header){.key = SONDE_RTT_KEY};
    return (link->clock != SONDE_RTT_SYSTICK || start_systick(link, error)) &&
           cortex_m_write(core, WORD(link, clock), link->clock, error) &&
           cortex_m_write(core, WORD(link, short_time), link->short_time, error) &&
           cortex_m_write(core, WORD(link, key), SONDE_RTT_KEY, error);
}

static bool read_header(struct rtt_link *link, struct error *error)
{
    AUTO_FREE byte_buffer words = {0};
    if (!cortex_m_read_words(link->core, link->address, PROBES_WORDS, &words, error))
        return false;

    struct bytes bytes = buffer_bytes(&words);
    struct sonde_rtt_header *header = &link->header;
    header->key = (uint32_t)bytes_fixed(&bytes, 4);
    header->head = (uint32_t)bytes_fixed(&bytes, 4);
    header->ring_bits = (uint16_t)bytes_fixed(&bytes, 2);
    header->counter_count = (uint16_t)bytes_fixed(&bytes, 2);
    header->lost = (uint32_t)bytes_fixed(&bytes, 4);
    header->untold = (uint32_t)bytes_fixed(&bytes, 4);
    header->is_busy = (uint16_t)bytes_fixed(&bytes, 2);
    header->is_unprivileged = (uint16_t)bytes_fixed(&bytes, 2);
    return true;
}

bool rtt_link_is_intact(const struct rtt_link *link)
{
    const struct sonde_rtt_header *header = &link->header;

    return header->key == SONDE_RTT_KEY && header->ring_bits <= SONDE_RTT_MOST_RING_BITS &&
           header->counter_count <= SONDE_RTT_MOST_COUNTERS &&
           header->head - link->tail <= 1U << header->ring_bits;
}

static uint32_t counters_size(const struct rtt_link *link)
{
    return link->header.counter_count * (uint32_t)sizeof(struct sonde_rtt_counter);
}

/* In whole words, which every debug probe reads fastest. */
static bool read_ring(struct rtt_link *link, byte_buffer *records, struct error *error)
{
    uint32_t ring = link->address + (uint32_t)sizeof(link->header) + counters_size(link);
    uint32_t size = 1U << link->header.ring_bits;

    while (link->tail != link->header.head) {
        uint32_t start = link->tail % size;
        uint32_t length = MIN(link->header.head - link->tail, size - start);
        uint32_t lead = start % 4;
        AUTO_FREE byte_buffer words = {0};

        if (!cortex_m_read_words(link->core, ring + start - lead, (lead + length + 3) / 4, &words,
                                 error))
            return false;
        buffer_put(records, words.items + lead, length);
        link->tail += length;
    }
    return true;
}

bool rtt_link_fetch(struct rtt_link *link, byte_buffer *records, struct error *error)
{
    if (!read_header(link, error))
        return false;
    if (!rtt_link_is_intact(link) || !link->header.ring_bits || link->header.head == link->tail)
        return true;

    return read_ring(link, records, error) &&
           cortex_m_write(link->core, WORD(link, tail), link->tail, error);
}

bool rtt_link_next_round(struct rtt_link *link, struct error *error)
{
    return cortex_m_write(link->core, WORD(link, round), ++link->round, error);
}

bool rtt_link_stop(struct rtt_link *link, byte_buffer *records, byte_buffer *counters,
                   struct error *error)
{
    if (!cortex_m_write(link->core, WORD(link, key), 0, error))
        return false;

    /* The head is read before the flag, so it is final only in a reading after the flag was off. */
    link->header.is_busy = true;
    for (unsigned look = 0; look < LOOKS_AT_BUSY_PROBE && link->header.is_busy; look++) {
        if (!read_header(link, error))
            return false;
    }
    if (!read_header(link, error))
        return false;

    link->header.key = SONDE_RTT_KEY;
    if (rtt_link_is_intact(link) && link->header.ring_bits &&
        (!read_ring(link, records, error) ||
         !cortex_m_read_words(link->core, link->address + (uint32_t)sizeof(link->header),
                              counters_size(link) / 4, counters, error)))
        return false;
    return link->clock != SONDE_RTT_SYSTICK || restore_systick(link, error);
}
