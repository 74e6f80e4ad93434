/*
 * Private memory for what few threads need: a deep stack during a pause, or a handler's events.
 * A spare is lent to a thread until it exits, and then to the next. None is ever unmapped, and a
 * few are mapped in advance for threads that may make no system call.
 */
#ifndef SONDE_LINUX_SPARES_H
#define SONDE_LINUX_SPARES_H

#include "../core/shared.h"

#define SONDE_SMALL_SPARE 16320

SONDE_INTERNAL void sonde_spares_prepare(bool is_frugal);

/* Returns null if there is no memory, or no leave to map some. `owner` is any unique address. */
SONDE_INTERNAL void *sonde_spares_take(size_t size, const void *owner);
SONDE_INTERNAL void sonde_spares_return(const void *owner);

#endif
