/* For sources that see whole stacks: says only how each differs from the thread's last. */
#ifndef MODEL_STACK_SETTER_H
#define MODEL_STACK_SETTER_H

#include "model/batcher.h"

/*
 * `current` is the thread's stack, outermost first, and is brought up to date. `functions` is the
 * new one as an unwinder finds it, innermost first.
 */
static inline void stack_set(id_list *current, const uint32_t *functions, size_t count,
                             uint64_t time, struct batcher *batcher)
{
    size_t shared = 0;
    while (shared < MIN(count, current->count) &&
           current->items[shared] == functions[count - 1 - shared])
        shared++;

    for (; current->count > shared; current->count--)
        batcher_add(batcher, EVENT_POP, 0, time);
    for (size_t i = count - shared; i-- > 0;) {
        batcher_add(batcher, EVENT_PUSH, functions[i], time);
        vector_push(current, functions[i]);
    }
}

#endif
