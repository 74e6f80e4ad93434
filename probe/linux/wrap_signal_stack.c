/* For ld --wrap. */
#include "stacks.h"

int __real_sigaltstack(const stack_t *stack, stack_t *previous);

__attribute__((weak, visibility("hidden"), no_instrument_function)) int
__wrap_sigaltstack(const stack_t *stack, stack_t *previous)
{
    return sonde_declare_signal_stack(stack, __real_sigaltstack(stack, previous));
}
