/*
 * Watches the stores by which an RTOS changes tasks: to its pointer to the current one, to its
 * ready lists, where new tasks appear, and to the word in each task that says which list it is on.
 */
#ifndef SONDE_QEMU_TASKS_H
#define SONDE_QEMU_TASKS_H

#include "../core/qemu_region.h"
#include "interface.h"

/* Sets `watches_tasks`, if the region has an RTOS, and there is one processor with readable memory.
 */
void tasks_start(struct qemu_region *region, const struct emulator *emulator);

/* For each block that is translated, if it does. */
void tasks_watch(struct block *block);

#endif
