#include "system.h"

#include "dynamic.h"
#include "guard.h"

/* A module that needed it would have its import tapped: see filters.c. */
#pragma weak syscall

#define SYSTEM_CALL_ARGUMENTS 6

typedef long system_caller(long number, ...);

struct system_request {
    long number;
    long arguments[SYSTEM_CALL_ARGUMENTS];
    long result;
};

static volatile bool is_direct;
static system_caller *volatile libc_caller;

#if defined(__x86_64__)

SONDE_LOCAL long call_directly(long number, const long *arguments)
{
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                       "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define CAN_CALL_DIRECTLY true

#elif defined(__aarch64__)

SONDE_LOCAL long call_directly(long number, const long *arguments)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

#define CAN_CALL_DIRECTLY true

#else

SONDE_LOCAL long call_directly(long number, const long *arguments)
{
    (void)number;
    (void)arguments;
    return -ENOSYS;
}

#define CAN_CALL_DIRECTLY false

#endif

/* The C library's own, even if the program or another library has a function of that name. */
SONDE_LOCAL int find_libc_caller(struct dl_phdr_info *info, size_t size, void *unused)
{
    const ElfW(Dyn) *entries = sonde_dynamic_of(info);
    (void)size;
    (void)unused;

    if (sonde_dynamic_export(info->dlpi_addr, entries, "__libc_start_main"))
        libc_caller = sonde_dynamic_export(info->dlpi_addr, entries, "syscall");
    return libc_caller != NULL;
}

/* Inside the guard, since a library OS may change any vector register, as Gramine does. */
SONDE_LOCAL void call_through_libc(void *argument)
{
    struct system_request *request = argument;
    const long *arguments = request->arguments;

    if (!libc_caller && !dl_iterate_phdr(find_libc_caller, NULL))
        libc_caller = syscall;

    /* A static link without `sonde cc` may have left it out. */
    if (!libc_caller) {
        is_direct = true;
        request->result = call_directly(request->number, arguments);
        return;
    }

    long result = libc_caller(request->number, arguments[0], arguments[1], arguments[2],
                              arguments[3], arguments[4], arguments[5]);
    request->result = result == -1 ? -errno : result;
}

long sonde_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    struct system_request request = {number, {a, b, c, d, e, f}, 0};
    if (is_direct)
        return call_directly(number, request.arguments);

    sonde_guard_run(call_through_libc, &request);
    return request.result;
}

void sonde_system_go_direct(void)
{
    is_direct = CAN_CALL_DIRECTLY;
}
