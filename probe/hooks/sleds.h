/* A loaded module's note, and the switching on of its sleds. */
#ifndef SONDE_HOOKS_SLEDS_H
#define SONDE_HOOKS_SLEDS_H

#include "../core/shared.h"
#include "../core/sleds.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && !SONDE_NARROW
#define SONDE_HAS_SLEDS 1
#else
#define SONDE_HAS_SLEDS 0
#endif

extern __attribute__((visibility("hidden"))) const struct sonde_note sonde_module_note;

SONDE_INLINE unsigned char *sonde_note_place(const struct sonde_note *note, int32_t distance)
{
    return (unsigned char *)((uintptr_t)note + (uintptr_t)distance);
}

/* The note may be null. */
SONDE_INTERNAL bool sonde_sleds_are_off(const struct sonde_note *note);

/*
 * Makes the code writable for a moment, if it may. Returns false if it found fewer sleds than there
 * are, as when a debugger has a breakpoint on one. Only for a module whose sleds are off.
 */
SONDE_INTERNAL bool sonde_sleds_switch_on(const struct sonde_note *note);

#endif
