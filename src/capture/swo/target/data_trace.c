#include "capture/swo/target/data_trace.h"

#include "capture/openocd/registers.h"
#include "model/recording.h"

#include <ctype.h>

bool data_trace_add(struct data_trace *trace, const char *name, const struct image_cache *images,
                    struct error *error)
{
    uint64_t address;

    if (trace->count == ITM_COMPARATORS)
        return error_set(error, ERROR_USAGE, "a chip can trace at most %d variables",
                         ITM_COMPARATORS);
    if (isdigit((unsigned char)*name)) {
        if (!units_parse_count(name, &address, error))
            return error_prefix(error, "--watch");
    } else if (!image_cache_address_of(images, name, &address)) {
        error_set(error, ERROR_NOT_FOUND, "the firmware has no variable '%s'", name);
        return error_advise(error, "pass the firmware with --elf, or give an address");
    }
    if (address > UINT32_MAX)
        return error_set(error, ERROR_USAGE, "'%s' is not an address of a Cortex-M", name);

    trace->variables[trace->count++] = (struct traced_variable){name, (uint32_t)address};
    return true;
}

bool data_trace_claim(struct data_trace *trace, struct cortex_m *core, struct catalog *catalog,
                      struct error *error)
{
    unsigned comparators = MIN(core->original_dwt_ctrl >> DWT_NUMCOMP_SHIFT, ITM_COMPARATORS);
    AUTO_FREE char *names = NULL;
    size_t claimed = 0;

    for (unsigned number = 0; number < comparators && claimed < trace->count; number++) {
        uint32_t function;
        if (!cortex_m_read(core, DWT_FUNCTION(number), &function, error))
            return false;

        bool is_free = !(function & DWT_FUNCTION_MATCH);
        text_append(&names, ITM_NAME_SEPARATOR, is_free ? trace->variables[claimed].name : "-");
        if (is_free)
            trace->variables[claimed++].comparator = number;
    }

    if (claimed < trace->count) {
        error_set(error, ERROR_UNSUPPORTED,
                  "this core has free comparators for only %zu variable%s", claimed,
                  units_plural(claimed));
        return error_advise(error, "watch fewer, or remove a debugger's watchpoints");
    }
    if (names)
        metadata_set(metadata_of(catalog), METADATA_WATCHED, "{names}", names);
    return true;
}

/* A comparator for one byte matches any write that covers it. Armv8-M has no mask. */
bool data_trace_switch(const struct data_trace *trace, struct cortex_m *core, bool is_on,
                       struct error *error)
{
    uint32_t function = core->is_armv8 ? DWT_V8_TRACE_WRITES : DWT_V7_TRACE_WRITES;

    for (size_t i = 0; i < trace->count; i++) {
        const struct traced_variable *variable = &trace->variables[i];
        unsigned number = variable->comparator;

        if (is_on && (!cortex_m_write(core, DWT_COMP(number), variable->address, error) ||
                      (!core->is_armv8 && !cortex_m_write(core, DWT_MASK(number), 0, error))))
            return false;
        if (!cortex_m_write(core, DWT_FUNCTION(number), is_on ? function : 0, error))
            return false;
    }
    return true;
}
