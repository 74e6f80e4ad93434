/* Records one argument, just before a function's enter, or its result, just before its leave. */
#include "agent.h"

/* No page is smaller. */
#define PAGE 4096

#ifdef __x86_64__
#define RETURN_ADDRESS_WORDS 1
#else
#define RETURN_ADDRESS_WORDS 0
#endif

#define STRING_ROOM ((SONDE_TEXT_WORDS - SONDE_VALUE_TEXT) * sizeof(uint64_t))

/* The user's word for a signature may be wrong, so the slot may lie beyond the stack's end. */
static bool read_stack(uintptr_t position, unsigned index, uint64_t *bits)
{
    uintptr_t address = position + (RETURN_ADDRESS_WORDS + index) * sizeof(*bits);

    if ((address + sizeof(*bits) - 1) / PAGE != (position - 1) / PAGE)
        return agent_read_memory(bits, address, sizeof(*bits)) == sizeof(*bits);

    *bits = *(const volatile uint64_t *)address;
    return true;
}

static bool read_bits(uint32_t word, const struct agent_registers *registers, uint64_t *bits)
{
    unsigned index = (uint16_t)(word >> SONDE_TAP_INDEX_SHIFT);

    switch (word >> SONDE_TAP_SOURCE_SHIFT & SONDE_TAP_SOURCE_MASK) {
    case SONDE_SOURCE_REGISTER:
        *bits = registers->arguments[index];
        return true;
    case SONDE_SOURCE_VECTOR:
        *bits = registers->vectors[index];
        return true;
    case SONDE_SOURCE_STACK:
        return read_stack(registers->position, index, bits);
    default:
        *bits = registers->results[0];
        return true;
    }
}

/* A page at a time, since the next may not exist. Nothing after the NUL is kept. */
static enum sonde_string read_string(uintptr_t address, volatile char *text, size_t *length)
{
    size_t got = 0;

    while (got < STRING_ROOM) {
        size_t size = PAGE - (address + got) % PAGE;
        size_t more = agent_read_memory((char *)text + got, address + got,
                                        size < STRING_ROOM - got ? size : STRING_ROOM - got);
        if (!more)
            break;

        got += more;
        while (*length < got && text[*length])
            ++*length;
        if (*length < got)
            break;
    }

    enum sonde_string outcome = *length < got ? SONDE_STRING_WHOLE : SONDE_STRING_CUT;
    *length -= *length == STRING_ROOM;
    for (size_t i = *length; i % sizeof(uint64_t); i++)
        text[i] = '\0';

    if (got)
        return outcome;
    return sonde_agent_settings.is_filtered ? SONDE_STRING_FORBIDDEN : SONDE_STRING_NONE;
}

void agent_record_value(struct sonde_thread *thread, uint32_t word,
                        const struct agent_registers *registers)
{
    /* A handler that has interrupted the probe can hold back its events, but no records. */
    if (thread->busy || !sonde_probe_is_recording(&sonde_agent_probe))
        return;

    uint64_t since = sonde_probe_now(&sonde_agent_probe);
    uint64_t fields[SONDE_TEXT_WORDS];
    uint64_t ordinal = word & SONDE_ORDINAL_MASK;
    uint64_t string = SONDE_STRING_NONE;
    size_t length = 0;

    fields[SONDE_VALUE_BITS] = 0;
    if (ordinal != SONDE_ORDINAL_NONE && !read_bits(word, registers, &fields[SONDE_VALUE_BITS]))
        ordinal = SONDE_ORDINAL_NONE;
    if (word & SONDE_TAP_STRING && fields[SONDE_VALUE_BITS])
        string = read_string(fields[SONDE_VALUE_BITS], (char *)&fields[SONDE_VALUE_TEXT], &length);

    fields[SONDE_VALUE_HEAD] =
        since << SONDE_VALUE_SINCE_SHIFT | string << SONDE_VALUE_STRING_SHIFT | ordinal;
    fields[SONDE_VALUE_POSITION] = registers->position;
    sonde_thread_record(thread, SONDE_RECORD_VALUE, fields,
                        SONDE_VALUE_TEXT + (length + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}
