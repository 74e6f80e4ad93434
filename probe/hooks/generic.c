/* The hooks of -finstrument-functions, for processors that have none written in assembly. */
#include "runtime.h"

#if !SONDE_HAS_FAST_PATH

/* `sonde cc` asks for this, since a C library that comes first in the link has the hooks' names. */
__attribute__((visibility("hidden"))) const char sonde_with_hooks;

SONDE_INLINE bool is_off(void)
{
    return !sonde_module_runtime && sonde_module_has_started;
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)call_site;
    if (!is_off())
        sonde_module_event(SONDE_ENTER_LOOSE, (uintptr_t)function, SONDE_CALLER_POSITION);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    if (!is_off())
        sonde_module_event(SONDE_LEAVE_LOOSE, (uintptr_t)function, SONDE_LEAVE_POSITION(call_site));
}

#endif
