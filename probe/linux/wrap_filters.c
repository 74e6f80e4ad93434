/* For ld --wrap: a static executable has no imports for filters.c to tap. */
#include "filters.h"
#include "raw_forks.h"

#include <sys/syscall.h>

#define WRAPPER __attribute__((weak, visibility("hidden"), no_instrument_function))

int __real_prctl(long option, long a, long b, long c, long d);
long __real_syscall(long number, long a, long b, long c, long d, long e, long f);

WRAPPER int __wrap_prctl(long option, long a, long b, long c, long d)
{
    sonde_filters_note_call(SYS_prctl, option);
    return __real_prctl(option, a, b, c, d);
}

WRAPPER long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    sonde_filters_note_call(number, a);
    if (!sonde_raw_forks_is_one(number, a, b))
        return __real_syscall(number, a, b, c, d, e, f);
    return sonde_raw_forks_after(__real_syscall(number, a, b, c, d, e, f));
}
