/* The runtime of a Linux process: its life from attaching, through forks, to exit. */
#ifndef SONDE_LINUX_RUNTIME_H
#define SONDE_LINUX_RUNTIME_H

#include "../hooks/runtime.h"

/* Attaches to the recorder if that is still to do. Returns whether there is one. */
SONDE_INTERNAL bool sonde_runtime_attach(void);

/* The members of struct sonde_runtime. */
SONDE_INTERNAL const struct sonde_span *sonde_runtime_open(uintptr_t address,
                                                           sonde_image_lister *list);
SONDE_INTERNAL void sonde_runtime_event(unsigned kind, uintptr_t address, uintptr_t position);
SONDE_INTERNAL void sonde_runtime_request(int request, const void *argument, size_t size);

/* For modules from `sonde cc` 0.1, which pass no lister, and whose fast path has another layout. */
SONDE_INTERNAL const struct sonde_span *sonde_runtime_open_1(uintptr_t address,
                                                             sonde_image_lister *unset);

#define SONDE_RUNTIME_2                                                \
    {                                                                  \
        sonde_runtime_open, sonde_runtime_event, sonde_runtime_request \
    }
#define SONDE_RUNTIME_1                                                  \
    {                                                                    \
        sonde_runtime_open_1, sonde_runtime_event, sonde_runtime_request \
    }

#endif
