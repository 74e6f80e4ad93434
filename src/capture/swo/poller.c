#include "capture/swo/poller.h"

#include "capture/openocd/registers.h"
#include "decode/coresight/itm/packet.h"

/* Enough to be worth a command, and few enough that a slow debug probe answers soon. */
#define READINGS_A_COMMAND 16

static void add_sample(byte_buffer *packets, uint32_t pc)
{
    vector_push(packets, ITM_SAMPLE_HEADER);
    buffer_put_fixed(packets, pc & ~1U, ITM_SAMPLE_SIZE - 1);
}

static bool sample_by_halting(struct cortex_m *core, byte_buffer *packets, struct error *error)
{
    uint32_t pc;
    if (!cortex_m_halt(core, error) || !cortex_m_get(core, "pc", &pc, error))
        return false;

    /* At a breakpoint it was there first, and has been waiting. */
    if (!id_list_has(&core->breakpoints, pc))
        add_sample(packets, pc);
    return true;
}

bool poller_sample(struct poller *poller, struct cortex_m *core, byte_buffer *packets,
                   struct error *error)
{
    if (poller->must_halt)
        return sample_by_halting(core, packets, error);

    AUTO_FREE id_list readings = {0};
    if (!cortex_m_read_often(core, DWT_PCSR, READINGS_A_COMMAND, &readings, error))
        return false;

    /*
     * A halted core reads the same as code that may not be traced. Asking which it is takes time,
     * so from then on it is always asked: otherwise that code alone would lose samples to it.
     */
    bool ends_blind = readings.count && *vector_last(&readings) == DWT_PCSR_NO_SAMPLE;
    poller->must_halt = !ends_blind;
    poller->has_been_blind = poller->has_been_blind || ends_blind;
    if (poller->has_been_blind && !cortex_m_poll(core, error))
        return false;
    while (core->is_halted && readings.count && *vector_last(&readings) == DWT_PCSR_NO_SAMPLE)
        readings.count--;

    vector_each(pc, &readings) {
        poller->must_halt = poller->must_halt && !*pc;
        if (*pc == DWT_PCSR_NO_SAMPLE)
            buffer_put_fixed(packets, ITM_PROHIBITED_PACKET, ITM_PROHIBITED_SIZE);
        else if (*pc)
            add_sample(packets, *pc);
    }
    return true;
}
