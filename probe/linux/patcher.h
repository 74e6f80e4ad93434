/* How a program that has just started asks to be patched. */
#ifndef SONDE_LINUX_PATCHER_H
#define SONDE_LINUX_PATCHER_H

#include "../core/shared.h"

/*
 * SONDE_PATCHER holds the recorder's filters, as SONDE_FILTERS() gives them, and then the name of
 * its abstract socket. If it is set, the first call connects, and waits until the recorder hangs
 * up.
 */
SONDE_INTERNAL void sonde_patcher_call(void);

#endif
