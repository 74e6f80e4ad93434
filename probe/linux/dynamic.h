/*
 * Reads a loaded module's dynamic section. dlsym() would not do: older C libraries keep it in a
 * library of its own, and it allocates, and leaves a message for the program's next dlerror().
 */
#ifndef SONDE_LINUX_DYNAMIC_H
#define SONDE_LINUX_DYNAMIC_H

#include "../core/shared.h"

#include <link.h>

/* A module's first segment of a type, or null. */
SONDE_INTERNAL const ElfW(Phdr) *
    sonde_dynamic_segment(const struct dl_phdr_info *info, ElfW(Word) type);

/* A module's dynamic section, or null. */
SONDE_INTERNAL const ElfW(Dyn) * sonde_dynamic_of(const struct dl_phdr_info *info);

/* The address of a symbol that the module defines, or null. `entries` may be null. */
SONDE_INTERNAL void *sonde_dynamic_export(uintptr_t bias, const ElfW(Dyn) * entries,
                                          const char *name);

/* The slot through which the module reaches a symbol that it needs from another; or null. */
SONDE_INTERNAL void **sonde_dynamic_import(const struct dl_phdr_info *info, const char *name);

/* Points that slot, if there is one, at a target, if that is not null. May call mprotect(). */
SONDE_INTERNAL void sonde_dynamic_rebind(const struct dl_phdr_info *info, const char *name,
                                         void *target);

#endif
