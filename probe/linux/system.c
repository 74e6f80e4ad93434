#include "system.h"

#include "direct_call.h"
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
