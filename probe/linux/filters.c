#include "filters.h"

#include "dynamic.h"
#include "process.h"
#include "raw_forks.h"

#include <sys/prctl.h>

static volatile bool are_coming;
static int (*real_prctl)(long, long, long, long, long);
static long (*real_syscall)(long, long, long, long, long, long, long);

/* An ordinary user has to give up new privileges first. Forbidding rdtsc needs the same advice. */
void sonde_filters_note_call(long number, long first)
{
    int option = number == SYS_prctl ? (int)first : 0;
    if (number != SYS_seccomp && option != PR_SET_NO_NEW_PRIVS && option != PR_SET_SECCOMP &&
        option != PR_SET_TSC)
        return;

    are_coming = true;
    if (sonde_process_probe.region)
        sonde_probe_note_trouble(&sonde_process_probe, SONDE_TROUBLE_MAY_FILTER);
}

bool sonde_filters_are_coming(void)
{
    return are_coming;
}

SONDE_LOCAL int tap_prctl(long option, long a, long b, long c, long d)
{
    sonde_filters_note_call(SYS_prctl, option);
    return real_prctl(option, a, b, c, d);
}

SONDE_LOCAL long tap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    sonde_filters_note_call(number, a);
    if (!sonde_raw_forks_is_one(number, a, b))
        return real_syscall(number, a, b, c, d, e, f);
    return sonde_raw_forks_after(real_syscall(number, a, b, c, d, e, f));
}

SONDE_LOCAL int find_real_calls(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    if (!real_prctl)
        real_prctl = sonde_dynamic_export(info->dlpi_addr, sonde_dynamic_of(info), "prctl");
    if (!real_syscall)
        real_syscall = sonde_dynamic_export(info->dlpi_addr, sonde_dynamic_of(info), "syscall");
    return real_prctl && real_syscall;
}

SONDE_LOCAL int tap_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    (void)argument;
    sonde_dynamic_rebind(info, "prctl", (void *)tap_prctl);
    sonde_dynamic_rebind(info, "syscall", (void *)tap_syscall);
    return 0;
}

void sonde_filters_watch(void)
{
    if (dl_iterate_phdr(find_real_calls, NULL))
        dl_iterate_phdr(tap_module, NULL);
}
