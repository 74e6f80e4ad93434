/* The recorder's signals, read from a descriptor so that nothing is ever interrupted. */
#ifndef CAPTURE_SIGNALS_H
#define CAPTURE_SIGNALS_H

#include "base/error.h"

#include <signal.h>
#include <stdint.h>

enum signal_meaning {
    SIGNAL_NONE, /* no more for now */
    SIGNAL_CHILD,
    SIGNAL_PAUSE,
    SIGNAL_RESUME,
    SIGNAL_INTERRUPT,
};

struct signals {
    int descriptor;
    sigset_t original_mask; /* for the command */

    /* Of the latest interrupt. */
    int number;
    bool is_from_terminal; /* so the command got it too */
    uint64_t time;
};

/* Call it before any thread starts. */
bool signals_start(struct signals *signals, struct error *error);
enum signal_meaning signals_next(struct signals *signals);

#endif
