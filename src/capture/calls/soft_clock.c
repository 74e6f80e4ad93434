#include "capture/calls/soft_clock.h"

#include "base/units.h"
#include "decode/calls/unpack.h"

/* The recorder's own slices of work are well under this. */
#define SHORTEST_STALL (100 * MICROSECOND)
#define IDLE_TIME (50 * MICROSECOND)
#define MOST_STALLS 4096

/* In percent of the run: stalls worth a warning, and hidden calls that make shares meaningless. */
#define NOTABLE_SHARE 1
#define RUINOUS_SHARE 25

static void note_stall(struct soft_clock *soft_clock, uint64_t start, uint64_t end)
{
    pthread_mutex_lock(&soft_clock->lock);
    if (soft_clock->counted_from && start >= soft_clock->counted_from) {
        soft_clock->stall_count++;
        soft_clock->stalled_time += end - start;
    }

    /* The event after a stall this long follows a record, which is where readers look. */
    if (end - start >= SONDE_TICKS_WINDOW) {
        if (soft_clock->stalls.count == MOST_STALLS)
            vector_remove(&soft_clock->stalls, 0);

        uint64_t unclaimed =
            soft_clock->stalls.count ? vector_last(&soft_clock->stalls)->start + 1 : 0;
        vector_push(&soft_clock->stalls,
                    (struct stall){MAX(soft_clock->published_before, unclaimed), start, end});
    }
    pthread_mutex_unlock(&soft_clock->lock);
}

static uint64_t tick(struct soft_clock *soft_clock)
{
    uint64_t now = host_clock_now(soft_clock->clock);
    if (now < soft_clock->published + soft_clock->period)
        return now;

    if (UNLIKELY(now - soft_clock->published > soft_clock->period + SHORTEST_STALL))
        note_stall(soft_clock, soft_clock->published, now);
    __atomic_store_n(soft_clock->counter, now, __ATOMIC_RELAXED);
    soft_clock->published_before = soft_clock->published;
    soft_clock->published = now;
    return now;
}

static void tick_between_slices(void *context)
{
    struct soft_clock *soft_clock = context;

    if (pthread_equal(pthread_self(), soft_clock->thread))
        tick(soft_clock);
}

static void *tick_until_stopped(void *argument)
{
    struct soft_clock *soft_clock = argument;

    while (__atomic_load_n(&soft_clock->is_running, __ATOMIC_RELAXED))
        tick(soft_clock);
    tick(soft_clock);
    return NULL;
}

void soft_clock_prepare(struct soft_clock *soft_clock, const struct host_clock *clock,
                        uint64_t *counter, uint64_t period, struct yield_hook *hook,
                        bool has_own_thread)
{
    *soft_clock = (struct soft_clock){
        .clock = clock,
        .counter = counter,
        .period = period,
        .has_own_thread = has_own_thread,
        .hook = hook,
    };
    pthread_mutex_init(&soft_clock->lock, NULL);
}

void soft_clock_run(struct soft_clock *soft_clock, bool should_run)
{
    if (should_run == soft_clock->is_running)
        return;

    __atomic_store_n(&soft_clock->is_running, should_run, __ATOMIC_RELAXED);
    if (soft_clock->has_own_thread && should_run)
        soft_clock->has_own_thread =
            pthread_create(&soft_clock->thread, NULL, tick_until_stopped, soft_clock) == 0;
    else if (soft_clock->has_own_thread)
        pthread_join(soft_clock->thread, NULL);

    if (!soft_clock->has_own_thread) {
        tick(soft_clock);
        soft_clock->thread = pthread_self();
        *soft_clock->hook =
            (struct yield_hook){should_run ? tick_between_slices : NULL, soft_clock};
    }
}

void soft_clock_count_stalls(struct soft_clock *soft_clock)
{
    yield_hook_run(soft_clock->hook);
    pthread_mutex_lock(&soft_clock->lock);
    if (!soft_clock->counted_from)
        soft_clock->counted_from = MAX(__atomic_load_n(soft_clock->counter, __ATOMIC_RELAXED), 1);
    soft_clock->counted_from = MIN(soft_clock->counted_from, host_clock_now(soft_clock->clock));
    pthread_mutex_unlock(&soft_clock->lock);
}

void soft_clock_idle(struct soft_clock *soft_clock)
{
    for (uint64_t end = tick(soft_clock) + IDLE_TIME; tick(soft_clock) < end;)
        continue;
}

static int compare_start(const void *key, const void *item)
{
    uint64_t time = *(const uint64_t *)key;
    const struct stall *stall = item;

    return time < stall->earliest ? -1 : time > stall->start;
}

uint64_t soft_clock_note_calls_at(struct soft_clock *soft_clock, uint64_t time)
{
    pthread_mutex_lock(&soft_clock->lock);
    struct stall *stall = soft_clock->stalls.count
                              ? bsearch(&time, soft_clock->stalls.items, soft_clock->stalls.count,
                                        sizeof(*stall), compare_start)
                              : NULL;
    uint64_t length = stall ? stall->end - stall->start : 0;

    if (stall && !stall->hid_calls) {
        stall->hid_calls = true;
        soft_clock->hidden_time += length;
    }
    pthread_mutex_unlock(&soft_clock->lock);
    return length;
}

void soft_clock_account(struct soft_clock *soft_clock, struct catalog *catalog)
{
    if (!soft_clock->counted_from)
        return;

    uint64_t span = MAX(host_clock_now(soft_clock->clock) - soft_clock->counted_from, 1);
    uint64_t stalled = MAX(soft_clock->stalled_time, soft_clock->hidden_time);
    double share = MIN(100.0 * (double)stalled / (double)span, 100);

    metadata_set(metadata_of(catalog), METADATA_CLOCK,
                 "the recorder's counter, every {period_nanoseconds:time}", soft_clock->period);
    metadata_set(metadata_of(catalog), METADATA_STALLS,
                 "{count}, for {nanoseconds:time} in all ({percent:.1}%)", soft_clock->stall_count,
                 stalled, share);
    if (share >= NOTABLE_SHARE)
        diagnostics_warn(
            diagnostics_of(catalog), "clock-stalled",
            "the software clock stalled for {percent:.1}% of the run: calls inside a stall seem to "
            "take no time, and its time goes to the function that was running when it ended",
            share);
    if (soft_clock->hidden_time * 100 >= span * RUINOUS_SHARE)
        unpack_note_stall(diagnostics_of(catalog));
}

void soft_clock_free(struct soft_clock *soft_clock)
{
    soft_clock_run(soft_clock, false);
    vector_free(&soft_clock->stalls);
}
