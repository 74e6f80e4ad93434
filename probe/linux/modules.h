/*
 * Gives each loaded module a range of codes and tells the recorder about it. A library that is
 * loaded where another one was gets other codes, so events need no time to be told apart.
 */
#ifndef SONDE_LINUX_MODULES_H
#define SONDE_LINUX_MODULES_H

#include "../core/probe.h"
#include "../hooks/runtime.h"
#include "../hooks/sleds.h"

/* An address that a hook was given. All else is 0 if it lies in no known module. */
struct sonde_site {
    uintptr_t address;
    uint64_t code;
    uint64_t key; /* in the site table */
    uintptr_t module_end;
    const struct sonde_note *note; /* sure to be mapped only for an exact hook; may be null */
};

/* The head of the list of spans. It matches no address itself. */
extern __attribute__((visibility("hidden"))) struct sonde_span sonde_first_span;

SONDE_INTERNAL void sonde_modules_start(intptr_t tls_offset);

/* Takes no lock. */
SONDE_INTERNAL void sonde_modules_find_site(uintptr_t address, struct sonde_site *site);

/*
 * Returns the span of the module that holds the address, adding the module if it is new. It also
 * adds those whose sleds are off, since this one's constructors may call them.
 */
SONDE_INTERNAL const struct sonde_span *sonde_modules_open(uintptr_t address,
                                                           sonde_image_lister *list);

/* Adds a module that the loader is listing, switches its sleds on, and returns its span. */
SONDE_INTERNAL const struct sonde_span *sonde_modules_add(const struct dl_phdr_info *info);

SONDE_INTERNAL bool sonde_modules_has_sleds_off(const struct dl_phdr_info *info);

/* The port's locate(). */
SONDE_INTERNAL uint64_t sonde_modules_locate(uintptr_t address);

/* In a child of fork, which has a new key: announces every module again. */
SONDE_INTERNAL void sonde_modules_after_fork(void);

#endif
