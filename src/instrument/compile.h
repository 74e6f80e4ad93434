/* Runs a compiler with the options that put probes in, and links the probe's library. */
#ifndef INSTRUMENT_COMPILE_H
#define INSTRUMENT_COMPILE_H

#include "base/options.h"
#include "symbols/exclusion.h"

struct compile_settings {
    struct exclusions exclusions;
    bool before_inlining;
    bool has_no_sleds;
    bool is_enclave;  /* it gets the probe of <sonde/enclave.h>, and not the one for Linux */
    bool is_firmware; /* it gets the probe that `sonde record rtt` reads */

    /* If not null, gets each command before it runs. */
    void (*show)(char *const *command);
    void (*warn)(const char *text); /* may be null */
};

/*
 * Returns the compiler's exit code. If sonde's own part fails, that is not zero and the error has
 * a cause; otherwise its code is ERROR_NONE.
 */
int compile_run(const struct compile_settings *settings, char *const *command, struct error *error);

#endif
