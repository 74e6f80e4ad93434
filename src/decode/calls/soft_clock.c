#include "decode/calls/soft_clock.h"

#include "base/units.h"
#include "core/layout.h"

/* The recorder's own slices of work are well under this. */
#define SHORTEST_STALL (100 * MICROSECOND)
#define IDLE_TIME (50 * MICROSECOND)
#define MOST_STALLS 4096

/* In percent of the run: stalls worth a warning, and hidden calls that make shares meaningless. */
#define NOTABLE_SHARE 1
#define RUINOUS_SHARE 25

static void note_stall(struct ticker *ticker, uint64_t start, uint64_t end)
{
    pthread_mutex_lock(&ticker->lock);
    if (ticker->watched_from && start >= ticker->watched_from) {
        ticker->stall_count++;
        ticker->stalled_time += end - start;
    }

    /* The event after a stall this long follows a record, which is where readers look. */
    if (end - start >= SONDE_TICKS_WINDOW) {
        if (ticker->stalls.count == MOST_STALLS)
            vector_remove(&ticker->stalls, 0);

        uint64_t unclaimed = ticker->stalls.count ? vector_last(&ticker->stalls)->start + 1 : 0;
        vector_push(&ticker->stalls,
                    (struct stall){MAX(ticker->published_before, unclaimed), start, end});
    }
    pthread_mutex_unlock(&ticker->lock);
}

static uint64_t tick(struct ticker *ticker)
{
    uint64_t now = host_clock_now(ticker->clock);
    if (now < ticker->published + ticker->period)
        return now;

    if (UNLIKELY(now - ticker->published > ticker->period + SHORTEST_STALL))
        note_stall(ticker, ticker->published, now);
    __atomic_store_n(ticker->counter, now, __ATOMIC_RELAXED);
    ticker->published_before = ticker->published;
    ticker->published = now;
    return now;
}

static void beat(struct pulse *pulse)
{
    tick(CONTAINER_OF(pulse, struct ticker, pulse));
}

static void *tick_until_stopped(void *argument)
{
    struct ticker *ticker = argument;

    while (__atomic_load_n(&ticker->is_running, __ATOMIC_RELAXED))
        tick(ticker);
    tick(ticker);
    return NULL;
}

void ticker_prepare(struct ticker *ticker, const struct host_clock *clock, uint64_t *counter,
                    uint64_t period, bool has_own_thread)
{
    *ticker = (struct ticker){
        .pulse.beat = beat,
        .clock = clock,
        .counter = counter,
        .period = period,
        .has_own_thread = has_own_thread,
    };
    pthread_mutex_init(&ticker->lock, NULL);
}

void ticker_run(struct ticker *ticker, bool should_run)
{
    if (should_run == ticker->is_running)
        return;

    __atomic_store_n(&ticker->is_running, should_run, __ATOMIC_RELAXED);
    if (ticker->has_own_thread && should_run)
        ticker->has_own_thread =
            pthread_create(&ticker->thread, NULL, tick_until_stopped, ticker) == 0;
    else if (ticker->has_own_thread)
        pthread_join(ticker->thread, NULL);

    if (!ticker->has_own_thread) {
        tick(ticker);
        pulse_current = should_run ? &ticker->pulse : NULL;
    }
}

void ticker_watch(struct ticker *ticker)
{
    pulse_beat();
    pthread_mutex_lock(&ticker->lock);
    if (!ticker->watched_from)
        ticker->watched_from = MAX(__atomic_load_n(ticker->counter, __ATOMIC_RELAXED), 1);
    ticker->watched_from = MIN(ticker->watched_from, host_clock_now(ticker->clock));
    pthread_mutex_unlock(&ticker->lock);
}

void ticker_idle(struct ticker *ticker)
{
    for (uint64_t end = tick(ticker) + IDLE_TIME; tick(ticker) < end;)
        continue;
}

static int compare_start(const void *key, const void *item)
{
    uint64_t time = *(const uint64_t *)key;
    const struct stall *stall = item;

    return time < stall->earliest ? -1 : time > stall->start;
}

uint64_t ticker_note_calls_at(struct ticker *ticker, uint64_t time)
{
    pthread_mutex_lock(&ticker->lock);
    struct stall *stall = ticker->stalls.count
                              ? bsearch(&time, ticker->stalls.items, ticker->stalls.count,
                                        sizeof(*stall), compare_start)
                              : NULL;
    uint64_t length = stall ? stall->end - stall->start : 0;

    if (stall && !stall->hid_calls) {
        stall->hid_calls = true;
        ticker->hidden_time += length;
    }
    pthread_mutex_unlock(&ticker->lock);
    return length;
}

void ticker_note_gap(struct catalog *catalog)
{
    catalog_add_gaps(catalog,
                     "the software clock stood still while calls were made, so they are "
                     "counted but not timed",
                     "give the recorder a processor of its own", 1, 0);
}

void ticker_account(struct ticker *ticker, struct catalog *catalog)
{
    if (!ticker->watched_from)
        return;

    uint64_t span = MAX(host_clock_now(ticker->clock) - ticker->watched_from, 1);
    uint64_t stalled = MAX(ticker->stalled_time, ticker->hidden_time);
    double share = MIN(100.0 * (double)stalled / (double)span, 100);

    catalog_set_fact(catalog, "clock", "the recorder's counter, every %s",
                     units_time((double)ticker->period).text);
    catalog_set_fact(catalog, "stalls", "%s, for %s in all (%.1f%%)",
                     units_count(ticker->stall_count).text, units_time((double)stalled).text,
                     share);
    if (share >= NOTABLE_SHARE)
        catalog_warn(catalog,
                     "the software clock stalled for %.1f%% of the run: calls inside a stall look "
                     "instant, and its time goes to what ran as it ended",
                     share);
    if (ticker->hidden_time * 100 >= span * RUINOUS_SHARE)
        ticker_note_gap(catalog);
}

void ticker_free(struct ticker *ticker)
{
    ticker_run(ticker, false);
    vector_free(&ticker->stalls);
}
