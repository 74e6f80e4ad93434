#include "probe.h"

#if defined(__x86_64__)
#define SONDE_MACHINE 62
#elif defined(__i386__)
#define SONDE_MACHINE 3
#elif defined(__aarch64__)
#define SONDE_MACHINE 183
#elif defined(__arm__)
#define SONDE_MACHINE 40
#elif defined(__riscv)
#define SONDE_MACHINE 243
#else
#define SONDE_MACHINE 0
#endif

SONDE_LOCAL void place_pool(struct sonde_pool *pool, char *region,
                            const struct sonde_pool_geometry *geometry)
{
    pool->states = (volatile uint64_t *)(void *)(region + geometry->states);
    pool->slots = region + geometry->slots;
    pool->count = geometry->count;
    pool->slot_shift = geometry->slot_shift;
}

SONDE_LOCAL void update_mode(struct sonde_probe *probe)
{
    bool is_fast = !probe->paused && !probe->closed && !probe->counting.sites;

    if (is_fast && probe->clock == SONDE_CLOCK_CPU)
        probe->gate->mode = SONDE_MODE_CPU_CLOCK;
    else if (is_fast && probe->clock == SONDE_CLOCK_COUNTER)
        probe->gate->mode = SONDE_MODE_COUNTER;
    else
        probe->gate->mode = SONDE_MODE_SLOW;
}

SONDE_LOCAL bool recorder_is_gone(const volatile struct sonde_region *region)
{
    return shared_load(&region->closed) ||
           (shared_load(&region->recorder_lock[0]) & SONDE_RECORDER_DIED);
}

void sonde_probe_end_stretch(struct sonde_probe *probe)
{
    if (probe->counting.sites)
        *probe->counting.epoch = ~flag_add(&probe->counting.stretches, 1);
}

SONDE_LOCAL void find_site_table(struct sonde_probe *probe)
{
    struct sonde_counting *counting = &probe->counting;
    bool is_adaptive = shared_load(&probe->region->advice) & SONDE_ADVICE_ADAPTIVE;

    counting->sites = is_adaptive ? sonde_pool_slot(&probe->blocks, 0) : NULL;
    counting->site_mask = ((size_t)1 << probe->blocks.slot_shift) / sizeof(uint64_t) - 1;
    counting->capacity = sonde_counters_in_block(probe->blocks.slot_shift);
    counting->used = 0;
    sonde_probe_end_stretch(probe);
}

bool sonde_probe_attach(struct sonde_probe *probe, void *memory, size_t size,
                        const struct sonde_port *port)
{
    uintptr_t start = (uintptr_t)memory;
    if (!start || start % sizeof(uint64_t) || size < SONDE_REGION_MIN_SIZE || start + size < start)
        return false;

    volatile struct sonde_region *region = memory;
    if (region->magic != SONDE_REGION_MAGIC || region->version != SONDE_REGION_VERSION ||
        region->size != size || recorder_is_gone(region))
        return false;

    struct sonde_geometry geometry;
    sonde_geometry_of(size, &geometry);
    place_pool(&probe->notices, memory, &geometry.notices);
    place_pool(&probe->blocks, memory, &geometry.blocks);

    probe->region = region;
    probe->counter = &region->counter;
    probe->gate->counter = probe->counter;
    probe->port = port;
    probe->clock = SONDE_CLOCK_COUNTER;
    probe->closed = false;
    find_site_table(probe);
    sonde_probe_follow(probe);
    return true;
}

void sonde_probe_use_clock(struct sonde_probe *probe, enum sonde_clock clock)
{
    probe->clock = clock;
    update_mode(probe);
}

uintptr_t sonde_probe_new_key(struct sonde_probe *probe)
{
    return flag_add((sonde_flag *)&probe->region->last_key, 1);
}

ptrdiff_t sonde_probe_announce(struct sonde_probe *probe, struct sonde_process_notice *process)
{
    process->machine = SONDE_MACHINE;
    process->clock = probe->clock;
    process->paused = probe->paused;
#ifdef __aarch64__
    if (probe->clock == SONDE_CLOCK_CPU)
        __asm__("mrs %0, cntfrq_el0" : "=r"(process->clock_hz));
#endif

    probe->key = sonde_probe_new_key(probe);
    probe->notice_count = 0;
    return sonde_probe_notify(probe, SONDE_NOTICE_PROCESS, (const uint64_t *)process,
                              SONDE_WORDS(*process), NULL);
}

/* Returns the index of a slot that is now CLAIMED, or -1 if none is free. */
SONDE_LOCAL ptrdiff_t claim_slot(const struct sonde_pool *pool)
{
    /* Lowest first, so that a recorder that keeps up reuses the same few, cached slots. */
    for (size_t index = 0; index < pool->count; index++) {
        uintptr_t state = shared_load(&pool->states[index]);
        if (state == SONDE_SLOT_ABSENT)
            break;
        if (state == SONDE_SLOT_FREE &&
            flag_swap((sonde_flag *)&pool->states[index], SONDE_SLOT_FREE, SONDE_SLOT_CLAIMED))
            return (ptrdiff_t)index;
    }
    return -1;
}

void sonde_probe_close(struct sonde_probe *probe)
{
    probe->closed = true;
    update_mode(probe);
    sonde_probe_end_stretch(probe);
}

bool sonde_probe_is_wanted(struct sonde_probe *probe)
{
    if (recorder_is_gone(probe->region))
        sonde_probe_close(probe);
    return !probe->closed;
}

bool sonde_probe_try(struct sonde_probe *probe, struct sonde_wait *wait)
{
    if (wait->goal == SONDE_GOAL_READ)
        return shared_load(&probe->notices.states[wait->index]) != SONDE_SLOT_FULL;

    wait->index = claim_slot(wait->goal == SONDE_GOAL_BLOCK ? &probe->blocks : &probe->notices);
    return wait->index >= 0;
}

bool sonde_probe_may_wait(struct sonde_probe *probe, const struct sonde_wait *wait)
{
    bool drops = wait->goal == SONDE_GOAL_BLOCK &&
                 shared_load(&probe->region->when_full) == SONDE_WHEN_FULL_DROP;

    return sonde_probe_is_wanted(probe) && !drops && !wait->is_hopeless;
}

void sonde_probe_note_trouble(struct sonde_probe *probe, enum sonde_trouble trouble)
{
    /* One try, since the host decides whether another would fare better. Trouble recurs. */
    uintptr_t known = shared_load(&probe->region->troubles);
    if (!(known & trouble))
        flag_swap((sonde_flag *)&probe->region->troubles, known, known | trouble);
}

size_t sonde_pack_text(volatile uint64_t *words, size_t limit, const char *text)
{
    size_t used = 0;

    for (bool ended = false; !ended && used < limit; used++) {
        uint64_t word = 0;
        for (unsigned byte = 0; byte < sizeof(word); byte++) {
            ended = ended || !*text || (used + 1 == limit && byte + 1 == sizeof(word));
            word = word >> 8 | (uint64_t)(ended ? 0 : (unsigned char)*text++) << 56;
        }
        words[used] = word;
    }
    return used;
}

/* Returns the slot, or -1 if the goal was not reached. */
SONDE_LOCAL ptrdiff_t reach_goal(struct sonde_probe *probe, enum sonde_goal goal, ptrdiff_t slot)
{
    struct sonde_wait wait;
    wait.goal = goal;
    wait.index = slot;
    wait.is_hopeless = false;
    return sonde_probe_try(probe, &wait) || probe->port->wait(&wait) ? wait.index : -1;
}

bool sonde_probe_await(struct sonde_probe *probe, ptrdiff_t slot)
{
    return slot >= 0 && reach_goal(probe, SONDE_GOAL_READ, slot) >= 0;
}

ptrdiff_t sonde_probe_notify(struct sonde_probe *probe, enum sonde_notice_type type,
                             const uint64_t *words, size_t count, const char *text)
{
    const struct sonde_pool *pool = &probe->notices;
    uint64_t time = sonde_probe_now(probe);

    ptrdiff_t index = reach_goal(probe, SONDE_GOAL_NOTICE, -1);
    if (index < 0) {
        flag_add((sonde_flag *)&probe->region->unreported, 1);
        return -1;
    }

    volatile struct sonde_notice *notice = sonde_pool_slot(pool, (size_t)index);
    size_t room = (((size_t)1 << pool->slot_shift) - sizeof(*notice)) / sizeof(uint64_t);
    notice->type = type;
    notice->process = probe->key;
    notice->time = time;
    notice->order = flag_add(&probe->notice_count, 1);
    for (size_t i = 0; i < count; i++)
        notice->words[i] = words[i];
    if (text)
        sonde_pack_text(notice->words + count, room - count, text);
    shared_store(&pool->states[index], SONDE_SLOT_FULL);

    /*
     * Running on could push the events that the caller wants saved out of the ring; and the
     * counter stands still while the recorder reads a module's symbols.
     */
    if (type == SONDE_NOTICE_SNAPSHOT ||
        (type == SONDE_NOTICE_MODULE && probe->clock == SONDE_CLOCK_COUNTER))
        sonde_probe_await(probe, index);
    return index;
}

void sonde_probe_follow(struct sonde_probe *probe)
{
    uintptr_t switches = shared_load(&probe->region->switches);

    probe->paused = switches & 1;
    probe->switches_seen = switches;
    if (recorder_is_gone(probe->region))
        sonde_probe_close(probe);
    update_mode(probe);
}

void sonde_probe_pause(struct sonde_probe *probe, bool paused)
{
    if (sonde_probe_is_recording(probe) != paused || probe->closed)
        return;

    /* The notice may have to wait, and that time should fall inside the pause. */
    if (!paused)
        sonde_probe_notify(probe, SONDE_NOTICE_RESUME, NULL, 0, NULL);
    probe->paused = paused;
    update_mode(probe);
    sonde_probe_end_stretch(probe);
    if (paused)
        sonde_probe_notify(probe, SONDE_NOTICE_PAUSE, NULL, 0, NULL);
}
