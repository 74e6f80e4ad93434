#include "decode/coresight/handlers.h"

/* How deep the stack is with this exception on top; 0 if it is not active. */
static size_t depth_of(const struct handlers *handlers, uint64_t number)
{
    size_t depth = handlers->depth;

    while (depth && handlers->active[depth - 1] != number)
        depth--;
    return depth;
}

static void pop_above(struct handlers *handlers, size_t depth, uint64_t time,
                      struct batcher *output)
{
    for (; handlers->depth > depth; handlers->depth--)
        batcher_add(output, EVENT_POP, 0, time);
}

void handlers_take(struct handlers *handlers, const struct itm_packet *packet,
                   const struct exception_time *moment, struct pc_cache *pc_cache,
                   struct batcher *output)
{
    size_t depth = depth_of(handlers, packet->value);
    uint64_t values[INTERRUPT_VALUES] = {
        [INTERRUPT_NUMBER] = packet->value,
        [INTERRUPT_STAMP] = moment->stamp,
        [INTERRUPT_STAMP_UNIT] = moment->stamp_unit,
    };
    struct detail detail = {
        .type = DETAIL_INTERRUPT,
        .values = values,
        .value_count = moment->stamp_unit == UNITS ? INTERRUPT_STAMP : INTERRUPT_VALUES,
    };

    if (packet->index == ITM_RETURN) {
        pop_above(handlers, depth, moment->time, output);
    } else if (packet->index == ITM_EXIT && depth) {
        pop_above(handlers, depth, moment->time, output);
        batcher_add_detailed(output, EVENT_LEAVE, 0, moment->time, &detail);
        handlers->depth--;
    } else if (packet->index == ITM_ENTER && packet->value) {
        /* An exception cannot interrupt itself, so its last run ended unseen. */
        if (depth)
            pop_above(handlers, depth - 1, moment->time, output);

        uint32_t first = pc_cache_find(pc_cache, PC_KEY_FIRST_HANDLER + packet->value)->first;
        batcher_add_detailed(output, EVENT_ENTER, pc_cache->chains.items[first], moment->time,
                             &detail);
        handlers->active[handlers->depth++] = (uint16_t)packet->value;
    }
}

void handlers_abandon(struct handlers *handlers, uint64_t time, struct batcher *output)
{
    pop_above(handlers, 0, time, output);
}
