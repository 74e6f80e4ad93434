#include "capture/calls/host_clock.h"

#include "os/files.h"
#include "os/time.h"

#include <elf.h>
#include <time.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Each end is known to some 20 ns, which gives the rate to about 10 parts in a million. */
#define CALIBRATION_TIME (2 * MILLISECOND)
#define PAIRING_TRIES 16

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define CPUID_POWER_LEAF 0x80000007
#define CPUID_INVARIANT_TSC (1U << 8)

static uint64_t read_cpu_clock(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return time_now();
#endif
}

unsigned cpu_clock_machine(void)
{
#if defined(__x86_64__)
    return EM_X86_64;
#elif defined(__aarch64__)
    return EM_AARCH64;
#else
    return EM_NONE;
#endif
}

const char *cpu_clock_name(void)
{
    return cpu_clock_machine() == EM_X86_64 ? "the time-stamp counter" : "the virtual counter";
}

const char *cpu_clock_fault(void)
{
#ifdef __x86_64__
    /* The kernel withdraws a TSC that it has seen drift or differ between cores. */
    AUTO_FREE char *sources = file_first_line(CLOCK_SOURCES);
    if (sources)
        return strstr(sources, "tsc ") ? NULL : "the kernel found the time-stamp counter unstable";

    unsigned unused;
    unsigned features = 0;
    __get_cpuid(CPUID_POWER_LEAF, &unused, &unused, &unused, &features);
    return features & CPUID_INVARIANT_TSC ? NULL : "the time-stamp counter's rate varies";
#else
    return cpu_clock_machine() ? NULL : "this processor has no counter that probes can read";
#endif
}

struct pairing {
    uint64_t ticks;
    uint64_t nanoseconds;
};

/* Of several tries, the one that was least disturbed. */
static struct pairing read_both_clocks(void)
{
    struct pairing best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int try = 0; try < PAIRING_TRIES; try++) {
        uint64_t before = read_cpu_clock();
        uint64_t nanoseconds = time_now();
        uint64_t width = read_cpu_clock() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct pairing){before + width / 2, nanoseconds};
        }
    }
    return best;
}

void host_clock_start(struct host_clock *clock, bool uses_cpu)
{
    *clock = (struct host_clock){.uses_cpu = uses_cpu};
    if (!uses_cpu) {
        clock->monotonic = timebase_of_rate(SECOND, time_now(), 0);
        return;
    }

    struct pairing first = read_both_clocks();
    nanosleep(&(struct timespec){.tv_nsec = CALIBRATION_TIME}, NULL);
    struct pairing last = read_both_clocks();

    double hertz = (double)(last.ticks - first.ticks) * (double)SECOND /
                   (double)(last.nanoseconds - first.nanoseconds);
    clock->cpu = timebase_of_rate((uint64_t)hertz, last.ticks, 0);
    clock->monotonic = timebase_of_rate(SECOND, last.nanoseconds, 0);
}

uint64_t host_clock_now(const struct host_clock *clock)
{
    return clock->uses_cpu ? timebase_time(&clock->cpu, read_cpu_clock())
                           : timebase_time(&clock->monotonic, time_now());
}
