/*
 * Hooks can run before their module's constructor: in an ifunc resolver, in .preinit_array, or in
 * a malloc that the loader calls. Then there may be no relocations, no thread-local storage and no
 * C library, so those events are kept here, with no time, until the module starts.
 */
#include "runtime.h"

#define MOST_EARLY_EVENTS 256

const struct sonde_span *sonde_module_span;
const struct sonde_runtime *sonde_module_runtime;
volatile bool sonde_module_has_started;

const struct sonde_span sonde_empty_span = {.first = &sonde_empty_span};

static struct early_event {
    uintptr_t address;
    uintptr_t position;
    unsigned kind;
} early_events[MOST_EARLY_EVENTS];

static sonde_flag early_count;

SONDE_LOCAL void keep_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    uintptr_t index = flag_add(&early_count, 1) - 1;

    if (index < MOST_EARLY_EVENTS) {
        early_events[index].address = address;
        early_events[index].position = position;
        early_events[index].kind = kind;
    }
}

void sonde_module_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    if (!sonde_module_runtime && !sonde_module_has_started && sonde_module_may_start())
        sonde_open_module();

    if (sonde_module_runtime)
        sonde_module_runtime->event(kind, address, position);
    else if (!sonde_module_has_started)
        keep_event(kind, address, position);
}

SONDE_LOCAL void pass_on_early_events(const struct sonde_runtime *runtime)
{
    struct sonde_early_events early;
    uintptr_t count = early_count;

    early.untimed = count < MOST_EARLY_EVENTS ? count : MOST_EARLY_EVENTS;
    early.lost = count - early.untimed;
    for (const struct early_event *event = early_events; event < early_events + early.untimed;
         event++)
        runtime->event(event->kind, event->address, event->position);
    if (count)
        runtime->request(SONDE_REQUEST_EARLY, &early, sizeof(early));
}

void sonde_module_connect(const struct sonde_runtime *runtime, const struct sonde_span *span)
{
    if (span) {
        sonde_module_runtime = runtime;
        pass_on_early_events(runtime);
        __atomic_store_n(&sonde_module_span, span, __ATOMIC_RELEASE);
    }
    sonde_module_has_started = true;
}
