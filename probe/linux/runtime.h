/* The runtime of a Linux process: its life from attaching, through forks, to exit. */
#ifndef SONDE_LINUX_RUNTIME_H
#define SONDE_LINUX_RUNTIME_H

#include "../hooks/runtime.h"

/* The members of struct sonde_runtime. Each attaches to the recorder if that is still to do. */
SONDE_INTERNAL const struct sonde_span *sonde_runtime_open(uintptr_t address);
SONDE_INTERNAL void sonde_runtime_event(unsigned kind, uintptr_t address, uintptr_t position);
SONDE_INTERNAL void sonde_runtime_request(int request, const void *argument, size_t size);

SONDE_INTERNAL bool sonde_runtime_is_attached(void);

#define SONDE_RUNTIME_MEMBERS                                          \
    {                                                                  \
        sonde_runtime_open, sonde_runtime_event, sonde_runtime_request \
    }

#endif
