#include "capture/calls/notices.h"

#include "base/units.h"

/* Writing a notice takes a microsecond. No probe holds every slot for this long. */
#define LONGEST_JAM SECOND

struct posted {
    uint32_t slot;
    struct sonde_notice *copy;
};

typedef VECTOR(struct posted) posted_list;

static bool is_listed(const posted_list *posted, const id_list *held, uint32_t slot)
{
    vector_each(entry, posted) {
        if (entry->slot == slot)
            return true;
    }
    return id_list_has(held, slot);
}

static int compare_posted(const void *left, const void *right)
{
    const struct sonde_notice *a = ((const struct posted *)left)->copy;
    const struct sonde_notice *b = ((const struct posted *)right)->copy;

    return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->order, b->order);
}

size_t notices_collect(struct region *region, struct unpack_context *context, id_list *held)
{
    const struct sonde_pool_geometry *pool = &region->geometry.notices;
    size_t size = (size_t)1 << pool->slot_shift;
    AUTO_FREE posted_list posted = {0};

    /* An earlier notice may land in a slot that we have passed, so look until there is no news. */
    for (size_t seen = SIZE_MAX; seen != posted.count;) {
        seen = posted.count;
        for (uint32_t slot = 0; slot < pool->count; slot++) {
            if (region_load(region_state(region, pool, slot)) != SONDE_SLOT_FULL ||
                is_listed(&posted, held, slot))
                continue;

            void *copy =
                memcpy(memory_resize(NULL, 1, size), region_slot(region, pool, slot), size);
            vector_push(&posted, (struct posted){slot, copy});
        }
    }

    vector_sort(&posted, compare_posted);
    vector_each(entry, &posted) {
        bool is_sound = processes_take_notice(&context->processes, entry->copy, size);
        if (!is_sound)
            unpack_note_damage(context);

        /* A probe may be waiting for this slot, and should not go on with a stale counter. */
        yield_hook_run(context->yield_hook);
        if (is_sound && entry->copy->type == SONDE_NOTICE_SNAPSHOT)
            vector_push(held, entry->slot);
        else
            region_free_slot(region, pool, entry->slot, size);
        free(entry->copy);
    }

    return posted.count;
}

void notices_repair(struct region *region, struct unpack_context *context, uint64_t *seen_moving,
                    uint64_t now)
{
    const struct sonde_pool_geometry *pool = &region->geometry.notices;
    bool was_spoilt = false;

    for (size_t slot = 0; slot < pool->count; slot++) {
        uint64_t state = region_load(region_state(region, pool, slot));
        if (state == SONDE_SLOT_FREE || state == SONDE_SLOT_FULL)
            *seen_moving = now;
    }

    for (size_t slot = 0; slot < pool->count; slot++) {
        uint64_t state = region_load(region_state(region, pool, slot));
        bool is_sound = state == SONDE_SLOT_FREE || state == SONDE_SLOT_FULL ||
                        (state == SONDE_SLOT_CLAIMED && now - *seen_moving < LONGEST_JAM);
        if (!is_sound)
            region_free_slot(region, pool, slot, (size_t)1 << pool->slot_shift);
        was_spoilt = was_spoilt || !is_sound;
    }
    if (was_spoilt)
        unpack_note_damage(context);
}
