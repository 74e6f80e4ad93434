/* Has the DWT's comparators send each value that the firmware writes to some variables. */
#ifndef CAPTURE_SWO_TARGET_DATA_TRACE_H
#define CAPTURE_SWO_TARGET_DATA_TRACE_H

#include "capture/openocd/cortex_m.h"
#include "decode/coresight/itm/packet.h"
#include "symbols/image_cache.h"

struct traced_variable {
    const char *name;
    uint32_t address;
    unsigned comparator; /* once it is claimed */
};

/* All zero is one with no variables. */
struct data_trace {
    struct traced_variable variables[ITM_COMPARATORS];
    size_t count;
};

/* By a symbol or an address. The name must outlive it. */
bool data_trace_add(struct data_trace *trace, const char *name, const struct image_cache *images,
                    struct error *error);

/* Finds each variable a comparator that nobody else uses, and names those in the metadata. */
bool data_trace_claim(struct data_trace *trace, struct cortex_m *core, struct catalog *catalog,
                      struct error *error);

bool data_trace_switch(const struct data_trace *trace, struct cortex_m *core, bool is_on,
                       struct error *error);

#endif
