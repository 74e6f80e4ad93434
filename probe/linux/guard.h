/* Keeps the C library from changing what a hook's caller can see. */
#ifndef SONDE_LINUX_GUARD_H
#define SONDE_LINUX_GUARD_H

#include "../core/shared.h"

/*
 * The probe is compiled to use no vector register, but the C library is not. Whatever a hook wants
 * of it runs inside this, which keeps errno and all the registers that can hold an argument.
 * It is safe in a signal handler, and takes up to 3 KiB of stack.
 */
SONDE_INTERNAL void sonde_guard_run(void (*work)(void *), void *argument);

#endif
