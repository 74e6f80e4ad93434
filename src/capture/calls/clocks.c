#include "capture/calls/clocks.h"

#include "os/time.h"

#include <time.h>

#define COUNTER_PERIOD MICROSECOND

void clocks_start(struct clocks *clocks, const struct calls_settings *settings,
                  struct catalog *catalog)
{
    int choice = settings->clock;
    const char *fault = choice == CHOOSE_MONOTONIC ? NULL : cpu_clock_fault();
    bool uses_cpu =
        choice == CHOOSE_CPU ? cpu_clock_machine() : choice != CHOOSE_MONOTONIC && !fault;

    clocks->settings = settings;
    host_clock_start(&clocks->host, uses_cpu);
    if (uses_cpu)
        metadata_set(metadata_of(catalog), METADATA_CLOCK, "{name}, at {megahertz:.3} MHz",
                     cpu_clock_name(), timebase_hertz(&clocks->host.cpu) / 1e6);
    else
        metadata_set(metadata_of(catalog), METADATA_CLOCK, "CLOCK_MONOTONIC");

    if (fault && choice != CHOOSE_COUNTER)
        diagnostics_warn(diagnostics_of(catalog), "clock-unfit", "{reason}, so {}", fault,
                         uses_cpu ? "times may be wrong"
                                  : "each probe made a system call for the time");
}

enum sonde_clock clocks_for_probes(const struct clocks *clocks)
{
    if (clocks->settings->clock == CHOOSE_COUNTER)
        return SONDE_CLOCK_COUNTER;
    return clocks->host.uses_cpu ? SONDE_CLOCK_CPU : SONDE_CLOCK_MONOTONIC;
}

void clocks_attach(struct clocks *clocks, struct drain *drain, struct yield_hook *hook,
                   bool has_several_packers)
{
    uint64_t period = clocks->settings->clock_period;

    /* Several packers wait for each other, so none of them can be relied on to tick. */
    soft_clock_prepare(&clocks->soft_clock, &clocks->host, &drain->region->header->counter,
                       period ? period : COUNTER_PERIOD, hook, has_several_packers);
    drain->context.yield_hook = hook;
    clocks_steer(clocks, drain);
}

/* An enclave tells only when it attaches whether it has a clock, and calibrates before that. */
void clocks_steer(struct clocks *clocks, const struct drain *drain)
{
    const struct processes *processes = &drain->context.processes;
    bool awaits_enclave = clocks->settings->place.shared && !processes->ever_announced;

    soft_clock_run(&clocks->soft_clock, clocks->settings->clock == CHOOSE_COUNTER ||
                                            processes->uses_counter || awaits_enclave);
    if (processes->uses_counter && drain->queues.count && !clocks->soft_clock.counted_from)
        soft_clock_count_stalls(&clocks->soft_clock);
}

/* A fast path looks at the switch when its window of ticks runs out. */
void clocks_outlast_window(struct clocks *clocks)
{
    const struct timebase *timebase = clocks->host.uses_cpu && !clocks->soft_clock.is_running
                                          ? &clocks->host.cpu
                                          : &clocks->host.monotonic;
    uint64_t window = MIN(timebase_length(timebase, SONDE_TICKS_WINDOW), 2 * MILLISECOND);
    bool must_tick = yield_hook_is_set(clocks->soft_clock.hook);

    for (uint64_t end = time_now() + window; must_tick && time_now() < end;)
        soft_clock_idle(&clocks->soft_clock);
    if (!must_tick)
        nanosleep(&(struct timespec){.tv_nsec = (long)window}, NULL);
}
