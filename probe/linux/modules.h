/*
 * Gives each loaded module a range of codes and tells the recorder about it. A library that is
 * loaded where another one was gets other codes, so events need no time to be told apart.
 */
#ifndef SONDE_LINUX_MODULES_H
#define SONDE_LINUX_MODULES_H

#include "../core/probe.h"
#include "../hooks/runtime.h"

/* The head of the list of spans. It matches no address itself. */
extern __attribute__((visibility("hidden"))) struct sonde_span sonde_first_span;

SONDE_INTERNAL void sonde_modules_start(intptr_t tls_offset);

/* Returns the code of an address in a known module, or 0. Takes no lock. */
SONDE_INTERNAL uint64_t sonde_modules_code(uintptr_t address);

/* Likewise its key in the site table. */
SONDE_INTERNAL uint64_t sonde_modules_site_key(uintptr_t address);

/* Returns the span of the module that holds the address, adding the module if it is new. */
SONDE_INTERNAL const struct sonde_span *sonde_modules_open(uintptr_t address,
                                                           sonde_image_lister *list);

/* The same for a module that the loader is listing. */
SONDE_INTERNAL const struct sonde_span *sonde_modules_add(const struct dl_phdr_info *info);

/* The port's locate(). */
SONDE_INTERNAL uint64_t sonde_modules_locate(uintptr_t address);

/* In a child of fork, which has a new key: announces every module again. */
SONDE_INTERNAL void sonde_modules_after_fork(void);

#endif
