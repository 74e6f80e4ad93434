/*
 * Stands in for the syscall() of a library OS on x86-64, which may change errno and any vector
 * register, and whose every clock is the time of day. As the program exits, this prints how often
 * it was called.
 */
#include "traced.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>

static long calls;

SONDE_NO_TRACE long syscall(long number, ...)
{
    long arguments[6];
    va_list list;

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    calls++;
    if (number == SYS_clock_gettime)
        arguments[0] = CLOCK_REALTIME;

    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    __asm__ volatile(
        "syscall\n"
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "pcmpeqd %%xmm\\index, %%xmm\\index\n"
        ".endr"
        : "+a"(number)
        : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
        : "rcx", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "memory");

    errno = number < 0 ? (int)-number : EBUSY;
    return number < 0 ? -1 : number;
}

UNTRACED __attribute__((destructor)) void report(void)
{
    printf("%ld\n", calls);
}
