#include "analysis/tree/stopping.h"

/* The looks come after 6, 9, 12, 16, 21, 28... pairs. */
#define FIRST_LOOK 6
#define SHORTEST_STEP 3
#define STEP_PART 3

/* After this many looks, half of the risk is spent. */
#define LOOKS_FOR_HALF 6

/* Counts that were the same in this many runs of each side are taken to be exact. */
#define EXACT_PAIRS 3

/* It never reaches 0, so there can be any number of looks. */
static double risk_left(size_t looks)
{
    return RISK_OF_RUNS * LOOKS_FOR_HALF / (double)(LOOKS_FOR_HALF + looks);
}

static size_t next_look(size_t last)
{
    return last ? last + MAX(SHORTEST_STEP, last / STEP_PART) : FIRST_LOOK;
}

static enum stop_reason look(const struct stopping *stopping, const struct diff *diff)
{
    struct gate_outcome outcome = gate_judge(stopping->gate, diff);
    enum stop_reason reason = STOP_NOT_YET;

    if (outcome.obstacle ? changes_runs(diff) >= FIRST_LOOK
                         : outcome.is_final && isnan(stopping->precision))
        reason = STOP_AT_VERDICT;
    else if (gate_margin(&outcome) <= stopping->precision)
        reason = STOP_AT_PRECISION;

    gate_outcome_free(&outcome);
    return reason;
}

enum stop_reason stopping_check(struct stopping *stopping, struct diff *diff)
{
    size_t pairs = changes_runs(diff);

    /* So few pairs give no interval but that of exact counts, so this look risks nothing. */
    if (pairs == EXACT_PAIRS)
        return look(stopping, diff);
    if (pairs < next_look(stopping->last_look))
        return STOP_NOT_YET;

    diff->risk = risk_left(stopping->looks) - risk_left(stopping->looks + 1);
    stopping->looks++;
    stopping->last_look = pairs;
    return look(stopping, diff);
}

void stopping_give_up(const struct stopping *stopping, struct diff *diff)
{
    diff->risk = risk_left(stopping->looks);
}
