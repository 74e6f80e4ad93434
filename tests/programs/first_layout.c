/* Reaches the runtime as a module from `sonde cc` 0.1 does, with that release's declarations. */
#include <stdint.h>
#include <stdlib.h>

enum {
    ENTER,
    LEAVE
};

struct span {
    uintptr_t start;
    uintptr_t size;
    uintptr_t code;
    intptr_t tls_offset;
    const struct span *next;
    const struct span *first;
};

extern const struct {
    const struct span *(*open)(uintptr_t address);
    void (*event)(unsigned kind, uintptr_t address, uintptr_t position);
} sonde_preloaded_runtime_1 __attribute__((weak));

int main(void)
{
    const struct span *span = sonde_preloaded_runtime_1.open((uintptr_t)main);

    /* Its fast path would misread a thread's state, so no span may match. */
    if (!span || span->size)
        return EXIT_FAILURE;
    for (span = span->first; span; span = span->next) {
        if (span->size)
            return EXIT_FAILURE;
    }

    sonde_preloaded_runtime_1.event(ENTER, (uintptr_t)main, (uintptr_t)&span);
    sonde_preloaded_runtime_1.event(LEAVE, (uintptr_t)main, (uintptr_t)&span);
    return 0;
}
