/* The least that a tracer can do: read the time-stamp counter and store 8 bytes, keeping nothing.
 */
#include <stdint.h>

#define RING_WORDS (1U << 16)
#define HOOK __attribute__((no_instrument_function))

static __thread volatile uint64_t ring[RING_WORDS];
static __thread uint32_t next;

HOOK void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)call_site;
    ring[next++ % RING_WORDS] = __builtin_ia32_rdtsc() << 32 | (uint32_t)(uintptr_t)function;
}

HOOK void __cyg_profile_func_exit(void *function, void *call_site)
{
    (void)call_site;
    ring[next++ % RING_WORDS] = __builtin_ia32_rdtsc() << 32 | (uint32_t)(uintptr_t)function | 1;
}
