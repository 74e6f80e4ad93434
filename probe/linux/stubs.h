/*
 * Takes the hooks out of the functions that an adaptive recording only counts, on x86-64. The call
 * at an entry becomes a jump to a stub that adds to the thread's counter, and a call at an exit
 * becomes a sled again. A site that is left as it is still counts, through its hook.
 */
#ifndef SONDE_LINUX_STUBS_H
#define SONDE_LINUX_STUBS_H

#include "modules.h"

#ifdef __x86_64__

/* A stub that cannot count calls the hook. This makes a site in a stub the one that it serves. */
SONDE_INTERNAL void sonde_stubs_trace_back(struct sonde_site *site);

/* An exact hook has only counted, or done nothing. Now and then this patches a batch of sites. */
SONDE_INTERNAL void sonde_stubs_note_hit(const struct sonde_site *site);

SONDE_INTERNAL void sonde_stubs_after_fork(void);

#else

#define sonde_stubs_trace_back(site) ((void)0)
#define sonde_stubs_note_hit(site) ((void)0)
#define sonde_stubs_after_fork() ((void)0)

#endif

#endif
