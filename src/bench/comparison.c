#include "bench/comparison.h"

#include "base/map.h"
#include "capture/syscalls/names.h"
#include "os/time.h"

#include <math.h>

/* Attaching takes milliseconds, so traced and untraced pairs take turns of this length. */
#define TURN_TIME (150 * MILLISECOND)

/* With fewer, an interval may be narrow by luck. */
#define FEWEST_PRECISE_PAIRS 30

/* A call with less of the traced time than this need not reach the precision. */
#define MINOR_SHARE 0.05

#define UNTRACED 0 /* its index, until the measures are sorted */

struct bench_session {
    struct comparison *comparison;
    const struct comparison_plan *plan;
    uint64_t start;
    struct map by_call; /* to the index of a measure */
    latency_cell_list cells;
    size_t traced_pairs;
    unsigned short dice[3];
};

static struct measure *measure_of(struct bench_session *session, uint32_t call)
{
    struct comparison *comparison = session->comparison;
    size_t index = map_get(&session->by_call, call);
    if (index)
        return &comparison->measures.items[index];

    char *name = syscall_name(call);
    for (index = UNTRACED + 1; index < comparison->measures.count; index++) {
        if (strcmp(comparison->measures.items[index].name, name) == 0)
            break;
    }

    struct measure *measure = vector_reach(&comparison->measures, index);
    text_replace(&measure->name, name);
    measure->is_traced = true;
    map_put(&session->by_call, call, index);
    return measure;
}

static void count_cells(struct bench_session *session, enum side_index side)
{
    session->cells.count = 0;
    bpf_tracer_take_cells(session->plan->tracer, true, &session->cells);
    vector_each(cell, &session->cells) {
        struct measure *measure = measure_of(session, cell->key.call);
        uint64_t calls = cell_calls(cell);

        measure->calls[side] += calls;
        measure->errors[side] += cell->key.error ? calls : 0;
        measure->round_errors[side] += cell->key.error ? calls : 0;
        if (cell->key.outcome == OUTCOME_RETURNED) {
            measure->round_sum[side] += cell->sum;
            measure->round_timed[side] += calls;
        }
    }
}

/* With `is_warm_up`, nothing is kept. */
static bool run_round(struct bench_session *session, enum side_index side,
                      struct bpf_tracer *tracer, bool is_warm_up, struct error *error)
{
    const struct comparison_plan *plan = session->plan;
    uint64_t elapsed = 0;

    if (!round_run(&plan->sides[side], tracer, plan->may_fail, &elapsed, error) ||
        *plan->is_interrupted)
        return false;
    if (is_warm_up)
        return true;

    if (tracer) {
        count_cells(session, side);
    } else {
        struct measure *measure = &session->comparison->measures.items[UNTRACED];
        measure->round_sum[side] = elapsed;
        measure->round_timed[side] = plan->micro == MICRO_NONE ? 1 : MICRO_CALLS;
        measure->calls[side] += measure->round_timed[side];
    }
    return true;
}

static bool run_pair(struct bench_session *session, struct bpf_tracer *tracer, bool is_warm_up,
                     struct error *error)
{
    enum side_index first = nrand48(session->dice) % SIDES;
    if (!run_round(session, first, tracer, is_warm_up, error) ||
        !run_round(session, !first, tracer, is_warm_up, error))
        return false;

    double cost = tracer ? bpf_tracer_cost(tracer).inside : 0;
    vector_each(measure, &session->comparison->measures) {
        double means[SIDES];
        for (size_t side = 0; side < SIDES; side++) {
            uint64_t timed = measure->round_timed[side];
            means[side] = timed ? (double)measure->round_sum[side] / (double)timed - cost : NAN;
            measure->round_sum[side] = measure->round_timed[side] = 0;
        }
        if (!isnan(means[SIDE_BASE]) && !isnan(means[SIDE_TEST])) {
            vector_push(&measure->pairs, (struct pair){means[SIDE_BASE], means[SIDE_TEST]});
            vector_push(&measure->failures,
                        (struct pair){(double)measure->round_errors[SIDE_BASE],
                                      (double)measure->round_errors[SIDE_TEST]});
        }
        measure->round_errors[SIDE_BASE] = measure->round_errors[SIDE_TEST] = 0;
    }
    session->traced_pairs += tracer && !is_warm_up;
    return true;
}

static bool run_turn(struct bench_session *session, struct bpf_tracer *tracer, struct error *error)
{
    uint64_t end = time_now() + MIN(TURN_TIME, session->plan->duration / 4);
    bool ok = !tracer || bpf_tracer_attach(tracer, error);

    do
        ok = ok && run_pair(session, tracer, false, error);
    while (ok && time_now() < end);

    if (tracer)
        bpf_tracer_detach(tracer);
    return ok;
}

/* The risk is shared out, so that a long table has no more false alarms than a short one. */
static void estimate(struct bench_session *session)
{
    struct comparison *comparison = session->comparison;

    vector_each(measure, &comparison->measures)
        measure->difference = difference_of_pairs(
            &measure->pairs, session->plan->risk / (double)comparison->measures.count);
}

static double time_in(const struct measure *measure)
{
    const struct difference *difference = &measure->difference;
    if (!measure->is_traced || !measure->pairs.count)
        return 0;

    return fmax(difference->base + fmax(difference->added, 0), 0) *
           (double)measure->calls[SIDE_TEST];
}

/* Only the margins decide when to stop. Stopping once a difference shows would make one show. */
static bool is_precise(const struct bench_session *session, bool is_traced)
{
    const struct comparison *comparison = session->comparison;
    size_t pairs =
        is_traced ? session->traced_pairs : comparison->measures.items[UNTRACED].pairs.count;
    double total = 0;

    vector_each(measure, &comparison->measures)
        total += time_in(measure);
    vector_each(measure, &comparison->measures) {
        const struct difference *difference = &measure->difference;
        bool matters = !measure->is_traced || time_in(measure) > MINOR_SHARE * total;
        if (measure->is_traced == is_traced && matters &&
            !(difference->high - difference->low <= 2 * session->plan->precision))
            return false;
    }
    return pairs >= FEWEST_PRECISE_PAIRS;
}

/* A kind of round that has reached the precision leaves its time to the other. */
static bool run_to_end(struct bench_session *session, struct error *error)
{
    const struct comparison_plan *plan = session->plan;
    struct comparison *comparison = session->comparison;
    if (!run_pair(session, NULL, true, error))
        return false;

    for (;;) {
        estimate(session);
        bool wants_untraced = !is_precise(session, false);
        bool wants_traced = plan->tracer && !is_precise(session, true);
        comparison->ending = wants_untraced || wants_traced ? ENDED_OUT_OF_TIME : ENDED_PRECISE;

        uint64_t elapsed = time_now() - session->start;
        if (elapsed >= plan->duration) {
            wants_untraced = comparison->measures.items[UNTRACED].pairs.count < FEWEST_PAIRS;
            wants_traced = plan->tracer && session->traced_pairs < FEWEST_PAIRS;
        }
        if (!wants_untraced && !wants_traced)
            return true;

        plan->show_progress(fmin((double)elapsed / (double)plan->duration, 1));
        if ((wants_traced && !run_turn(session, plan->tracer, error)) ||
            (wants_untraced && !run_turn(session, NULL, error)))
            return false;
    }
}

static int compare_measures(const void *left, const void *right)
{
    const struct measure *a = left;
    const struct measure *b = right;

    if (a->is_traced != b->is_traced)
        return COMPARE(b->is_traced, a->is_traced);
    return time_in(a) != time_in(b) ? COMPARE(time_in(b), time_in(a)) : strcmp(a->name, b->name);
}

bool comparison_run(struct comparison *comparison, const struct comparison_plan *plan,
                    struct error *error)
{
    struct bench_session session = {comparison, plan, time_now()};
    const char *name = plan->micro == MICRO_NONE ? "whole command" : micro_name(plan->micro);
    uint64_t skipped = 0;

    memcpy(session.dice, &session.start, sizeof(session.dice));
    vector_push(&comparison->measures, (struct measure){.name = text_copy(name)});
    if (plan->tracer)
        bpf_tracer_detach(plan->tracer);
    bool ok = run_to_end(&session, error);
    if (*plan->is_interrupted)
        comparison->ending = ENDED_INTERRUPTED;

    estimate(&session);
    vector_sort(&comparison->measures, compare_measures);
    comparison->elapsed = time_now() - session.start;
    if (plan->tracer)
        comparison->lost = bpf_tracer_take_losses(plan->tracer, &skipped).calls;
    comparison->lost += skipped;

    map_free(&session.by_call);
    vector_free(&session.cells);
    return ok || *plan->is_interrupted;
}

void comparison_free(struct comparison *comparison)
{
    vector_each(measure, &comparison->measures) {
        free(measure->name);
        vector_free(&measure->pairs);
        vector_free(&measure->failures);
    }
    vector_free(&comparison->measures);
}
