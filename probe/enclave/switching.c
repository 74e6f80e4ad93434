#include "switching.h"

#define SITES_BLOCK 0
#define TALLIES_BLOCK 1
#define TALLY_SHIFT 6
#define LONGEST_TALLY_SEARCH 8

/* A function's latest calls. */
struct sonde_tally {
    uint32_t code;
    uint32_t calls;
    uint32_t depth;     /* of its open calls; a recursive stretch has its time taken once */
    uint64_t start;     /* of the first of these calls */
    uint64_t since;     /* while a call is open, its time up to this has been taken */
    uint64_t time;      /* that they took */
    uint64_t allowance; /* that they may take and be short; a sum, as a product needs a library */
};

_Static_assert(sizeof(struct sonde_tally) <= 1 << TALLY_SHIFT, "the tallies fit their block");

void sonde_switching_start(struct sonde_switching *switching, void *buffer, size_t size)
{
    volatile struct sonde_region *header = buffer;
    struct sonde_geometry geometry;
    sonde_geometry_of(size, &geometry);

    unsigned shift = geometry.blocks.slot_shift;
    char *blocks = (char *)buffer + geometry.blocks.slots;
    volatile uint64_t *states = (void *)((char *)buffer + geometry.blocks.states);
    states[SITES_BLOCK] = SONDE_SLOT_CLAIMED;
    states[TALLIES_BLOCK] = SONDE_SLOT_CLAIMED;
    header->advice = SONDE_ADVICE_ADAPTIVE;

    switching->sites = (void *)(blocks + ((size_t)SITES_BLOCK << shift));
    switching->tallies = (void *)(blocks + ((size_t)TALLIES_BLOCK << shift));
    switching->tally_mask = ((size_t)1 << (shift - TALLY_SHIFT)) - 1;
    switching->counters = 0;
    switching->frequent_calls = 0;
}

/* A newcomer takes the place of the neighbour that is furthest from being frequent. */
SONDE_LOCAL struct sonde_tally *find_tally(const struct sonde_switching *switching, uint32_t code)
{
    size_t home = sonde_site_home(code);
    struct sonde_tally *rarest = NULL;

    for (size_t step = 0; step < LONGEST_TALLY_SEARCH; step++) {
        struct sonde_tally *tally = &switching->tallies[(home + step) & switching->tally_mask];
        if (tally->code == code)
            return tally;
        if (!rarest || tally->calls < rarest->calls)
            rarest = tally;
    }

    rarest->code = code;
    rarest->calls = 0;
    rarest->depth = 0;
    return rarest;
}

/* Returns whether this call makes the function both frequent and short. */
SONDE_LOCAL bool tally_call(const struct sonde_switching *switching, struct sonde_tally *tally,
                            uint64_t now)
{
    bool is_stale = switching->second && now - tally->start > switching->second;
    if (!tally->calls || is_stale) {
        tally->calls = 0;
        tally->start = now;
        tally->time = 0;
        tally->allowance = 0;
    }

    tally->depth++;
    if (tally->calls++ != switching->frequent_calls || !switching->frequent_calls) {
        tally->allowance += switching->short_ticks;
        return false;
    }

    tally->calls = 0;
    return tally->time <= tally->allowance;
}

/* The reader must hear of a counter before any call goes to it. */
SONDE_LOCAL void give_counter(struct sonde_switching *switching, struct sonde_thread *thread,
                              uint32_t code, uint64_t key)
{
    const struct sonde_counting *counting = &thread->writer.probe->counting;
    if (thread->busy || thread->blindness != SONDE_SEEING ||
        switching->counters > counting->capacity)
        return;

    /* The first that does not fit is announced too, so that the reader can warn. */
    uint64_t fields[3];
    size_t counter = switching->counters++;
    fields[0] = counter < counting->capacity ? code : 0;
    fields[1] = counter;
    fields[2] = switching->frequent_calls;
    sonde_thread_record(thread, SONDE_RECORD_COUNTER, fields, SONDE_WORDS(fields));
    if (!fields[0] || thread->blindness != SONDE_SEEING)
        return;

    /* There are twice as many slots as counters. */
    size_t slot = sonde_site_home(key);
    while (switching->sites[slot & counting->site_mask])
        slot++;
    shared_store(&switching->sites[slot & counting->site_mask],
                 key << SONDE_COUNTER_BITS | counter);
}

void sonde_switching_note(struct sonde_switching *switching, struct sonde_thread *thread,
                          unsigned kind, uint32_t code, uint64_t key)
{
    /* A handler that interrupts this goes untallied, from its first event to its last. */
    if (!flag_swap(&switching->lock, 0, 1))
        return;

    struct sonde_tally *tally = find_tally(switching, code);
    uint64_t now = sonde_probe_now(thread->writer.probe);
    if (tally->depth)
        tally->time += now - tally->since;
    tally->since = now;

    if (kind & SONDE_KIND_IS_LEAVE)
        tally->depth -= tally->depth != 0;
    else if (tally_call(switching, tally, now))
        give_counter(switching, thread, code, key);

    flag_swap(&switching->lock, 1, 0);
}

bool sonde_switching_report(struct sonde_thread *thread)
{
    const struct sonde_counting *counting = &thread->writer.probe->counting;
    const volatile uint64_t *totals = thread->counters.totals;

    for (size_t counter = 0; thread->counters.has_block && counter < counting->used; counter++) {
        if (totals[counter] != totals[counting->capacity + counter])
            return sonde_thread_renew_counters(thread, (uintptr_t)__builtin_frame_address(0));
    }
    return false;
}
