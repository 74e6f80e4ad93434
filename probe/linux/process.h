/* Finds the recorder's region and introduces this process to it. */
#ifndef SONDE_LINUX_PROCESS_H
#define SONDE_LINUX_PROCESS_H

#include "../core/probe.h"

extern __attribute__((visibility("hidden"))) struct sonde_probe sonde_process_probe;

/* The value of SONDE_REGION, or null. Makes no call of any kind. */
SONDE_INTERNAL const char *sonde_process_region_name(void);

/* Maps the region that SONDE_REGION names. Returns false if there is none. */
SONDE_INTERNAL bool sonde_process_attach(void);

/* Introduces the process: at its start, and again under a new key in a child of fork. */
SONDE_INTERNAL void sonde_process_announce(uint64_t exact_cost, uint64_t loose_cost);

/* The process id that was announced last. */
SONDE_INTERNAL long sonde_process_id(void);

#endif
