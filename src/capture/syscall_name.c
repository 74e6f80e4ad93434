#include "capture/syscall_name.h"

#include "base/memory.h"

#include <seccomp.h>

#define LOWEST_NEGATIVE 0x60000000U
#define X32_BIT (1U << 30)

static uint32_t architecture_of(uint32_t call)
{
    bool is_x86 = seccomp_arch_native() == SCMP_ARCH_X86_64;

    if (call & CALL_COMPAT)
        return is_x86 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM;
    return is_x86 && call & X32_BIT ? SCMP_ARCH_X32 : SCMP_ARCH_NATIVE;
}

char *syscall_name(uint32_t call)
{
    uint32_t number = call & ~CALL_COMPAT;
    char *name = seccomp_syscall_resolve_num_arch(architecture_of(call), (int)number);

    /* CALL_COMPAT has taken the place of the sign. No call, even of x32, has both bits below it. */
    if (number >= LOWEST_NEGATIVE)
        number |= CALL_COMPAT;
    return name ? name : text_format(SYSCALL_UNKNOWN_PREFIX "%d", (int)number);
}
