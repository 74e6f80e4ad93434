/* Finds the recorder's region and introduces this process to it, again after each fork. */
#ifndef SONDE_LINUX_PROCESS_H
#define SONDE_LINUX_PROCESS_H

#include "../core/probe.h"
#include "../hooks/sleds.h"
#include "system.h"

extern SONDE_HIDDEN struct sonde_probe sonde_process_probe;

/* The value of the environment's entry that starts with `prefix`, or null. Makes no call at all. */
SONDE_INTERNAL const char *sonde_process_variable(const char *prefix);

/* That of SONDE_REGION. */
SONDE_INTERNAL const char *sonde_process_region_name(void);

/*
 * Maps the region that SONDE_REGION names, inside the C library's guard. Returns false if there is
 * none. It sets the thread's `known_answer`, which the caller has to take back.
 */
SONDE_INTERNAL bool sonde_process_attach(void);

/* Introduces the process under a new key. If the recorder does not hear, the probe closes. */
SONDE_INTERNAL bool sonde_process_announce(uint32_t pid, uint64_t exact_cost, uint64_t loose_cost);

/*
 * Switches a module's sleds on, or has the recorder do it, just after the loader has mapped it.
 * Returns false, having told the recorder, if some are still off. For one thread at a time.
 */
SONDE_INTERNAL bool sonde_process_switch_on(const struct sonde_note *note, uint64_t code);

/* Whether its seccomp filters are those of the number that the text starts with. Takes that. */
SONDE_INTERNAL bool sonde_process_has_filters(const char **text);

/* Whether the recorder knows this process and its threads by the ids that they know. */
SONDE_INTERNAL bool sonde_process_shares_ids(void);

/* Whether it has the recorder's root folder. */
SONDE_INTERNAL bool sonde_process_shares_paths(void);

enum sonde_renewal {
    SONDE_RENEWAL_NEEDLESS,
    SONDE_RENEWAL_BEGUN, /* this thread has to announce the process, and then end the renewal */
    SONDE_RENEWAL_STUCK,
};

/* In a child of fork, the first thread to start gives the probe a gate that is not wiped. */
SONDE_INTERNAL enum sonde_renewal sonde_process_begin_renewal(void);
SONDE_INTERNAL void sonde_process_end_renewal(void);

/* Does what the kernel does at a fork, for those that cannot. */
SONDE_INTERNAL void sonde_process_wipe(void);

#endif
