#include "decode/calls/trials.h"

#include "base/memory.h"
#include "base/units.h"
#include "core/sleds.h"
#include "model/track.h"

/* The first events of a trial find the hooks cold. It is timed from one enter to another. */
#define FIRST_TIMED_EVENT 7
#define LAST_TIMED_EVENT (SONDE_TRIAL_EVENTS - 1)

/* A trial that is this many times slower than the mean, and this long, was interrupted. */
#define OUTLIER_FACTOR 4
#define SHORTEST_OUTLIER (2 * MICROSECOND)

/* Until there are this many, the cost from start-up stands. As many outliers in a row are none. */
#define FEWEST_TRIALS 4

/*
 * A new cost spoils the sums that are being stored. So a drift is left while it is less than one
 * part in this of the cost, or amounts to less than that of the thread's time.
 */
#define SMALLEST_DRIFT 100

void trials_begin(struct trials *trials, uint64_t code, uint64_t code_count)
{
    trials->code = code;
    trials->code_count = MIN(code_count, SONDE_EMPTY_FUNCTION_SIZE);
    trials->events = 0;
}

uint32_t trials_take_event(struct trials *trials, uint64_t time, uint32_t cost)
{
    if (++trials->events == FIRST_TIMED_EVENT)
        trials->start = time;
    if (trials->events != LAST_TIMED_EVENT || time < trials->start)
        return cost;

    uint64_t length = MIN(time - trials->start, MILLISECOND);
    uint64_t measured = length * COST_SCALE / (LAST_TIMED_EVENT - FIRST_TIMED_EVENT);
    bool is_outlier = length > SHORTEST_OUTLIER && measured > OUTLIER_FACTOR * (uint64_t)cost;
    trials->outliers = is_outlier ? trials->outliers + 1 : 0;
    if (is_outlier && trials->outliers < FEWEST_TRIALS)
        return cost;

    trials->costs += measured;
    if (++trials->count < FEWEST_TRIALS)
        return cost;

    uint32_t mean = (uint32_t)(trials->costs / trials->count);
    uint64_t drift = MAX(mean, cost) - MIN(mean, cost);
    bool matters =
        drift > cost / SMALLEST_DRIFT &&
        drift * trials->words / COST_SCALE > (time - trials->thread_start) / SMALLEST_DRIFT;
    return matters ? mean : cost;
}
