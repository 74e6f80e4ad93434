/* What `sonde cc` adds to an executable, so that it can be recorded with nothing preloaded. */
#include "runtime.h"

__attribute__((visibility("default"))) const struct sonde_runtime sonde_linked_runtime_3 =
    SONDE_RUNTIME_3;
__attribute__((visibility("default"))) const struct sonde_runtime sonde_linked_runtime_2 =
    SONDE_RUNTIME_2;
__attribute__((visibility("default"))) const struct sonde_runtime sonde_linked_runtime_1 =
    SONDE_RUNTIME_1;

/* `sonde cc` asks for this symbol, because a weak reference takes nothing out of an archive. */
__attribute__((visibility("hidden"))) const char sonde_with_runtime;
