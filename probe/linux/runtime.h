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

/* For modules whose hooks have no fast path that fits this runtime. */
SONDE_INTERNAL const struct sonde_span *sonde_runtime_open_slow(uintptr_t address,
                                                                sonde_image_lister *list);

/* The same for modules from `sonde cc` 0.1, which pass no lister. */
SONDE_INTERNAL const struct sonde_span *sonde_runtime_open_1(uintptr_t address,
                                                             sonde_image_lister *unset);

#define SONDE_RUNTIME(open)                              \
    {                                                    \
        open, sonde_runtime_event, sonde_runtime_request \
    }

#define SONDE_RUNTIME_3 SONDE_RUNTIME(sonde_runtime_open)
#if OLDEST_FAST_NUMBER <= 2
#define SONDE_RUNTIME_2 SONDE_RUNTIME(sonde_runtime_open)
#else
#define SONDE_RUNTIME_2 SONDE_RUNTIME(sonde_runtime_open_slow)
#endif
#define SONDE_RUNTIME_1 SONDE_RUNTIME(sonde_runtime_open_1)

#endif
