/* The gate and its stopping rule, on simulated runs. The dice are seeded, so nothing is luck. */
#include "analysis/stats/t_distribution.h"
#include "analysis/tree/stopping.h"
#include "unit.h"

#define TRIALS 400
#define LIMIT 5

struct scenario {
    double growth; /* of the first function, in percent */
    int measure;
    size_t functions;
    size_t most_pairs;
    double samples; /* of each function in a run, if they are few enough to matter; or 0 */
};

struct trial_counts {
    size_t verdicts[GATE_FAIL + 1];
    size_t pairs;
    size_t false_rows; /* trials in which the table says that some function changed */
};

static double normal(unsigned short *dice)
{
    return sqrt(-2 * log(1 - erand48(dice))) * cos(2 * M_PI * erand48(dice));
}

static double poisson(unsigned short *dice, double mean)
{
    size_t count = 0;

    while ((mean += log(1 - erand48(dice))) > 0)
        count++;
    return (double)count;
}

/* The machine's speed varies by 4%, and one run in ten takes longer, by a tail with no mean. */
static void add_run(struct diff *diff, enum side_index side, const struct scenario *scenario,
                    unsigned short *dice)
{
    struct diff_side *ours = &diff->sides[side];
    double slowness = exp(0.04 * normal(dice)) / (erand48(dice) < 0.1 ? 1 - erand48(dice) : 1);

    vector_each(row, &diff->rows) {
        double work = row == diff->rows.items && side ? 1 + scenario->growth / 100 : 1;
        struct observation seen = {1000 * work * slowness * exp(0.015 * normal(dice))};
        if (scenario->samples > 0)
            seen.value = seen.sampling_variance = poisson(dice, scenario->samples * work);

        for (enum diff_measure measure = 0; measure < MEASURE_CALLS; measure++) {
            row->spreads[measure][side].in_this_run = seen;
            spread_end_run(&row->spreads[measure][side], ours->runs, true);
        }
        ours->total.in_this_run.value += seen.value;
        ours->total.in_this_run.sampling_variance += seen.sampling_variance;
    }
    spread_end_run(&ours->total, ours->runs++, true);
}

static bool table_claims_a_change(const struct diff *diff)
{
    struct result table = changes_query(diff, 0);
    bool claims = false;

    for (size_t row = 0; row < table.rows.count; row++)
        claims |= strcmp(result_find(&table, row, "self.verdict").text, "within noise") != 0;
    result_free(&table);
    return claims;
}

static void run_trial(const struct scenario *scenario, unsigned short *dice,
                      struct trial_counts *counts)
{
    char *patterns[] = {scenario->functions > 2 ? "f*" : "f0"};
    struct gate gate = {{patterns, 1}, scenario->measure, LIMIT};
    struct stopping stopping = {&gate, NAN};
    struct diff diff = {.is_paired = true};

    for (size_t i = 0; i < scenario->functions; i++)
        vector_push(&diff.rows, (struct diff_row){.name = text_format("f%zu", i)});
    do {
        add_run(&diff, SIDE_BASE, scenario, dice);
        add_run(&diff, SIDE_TEST, scenario, dice);
        if (changes_runs(&diff) == scenario->most_pairs) {
            stopping_give_up(&stopping, &diff);
            break;
        }
    } while (stopping_check(&stopping, &diff) == STOP_NOT_YET);

    struct gate_outcome outcome = gate_judge(&gate, &diff);
    assert_null(outcome.obstacle);
    assert_true((outcome.verdict == GATE_INCONCLUSIVE) ==
                (outcome.runs_needed > changes_runs(&diff)));
    counts->verdicts[outcome.verdict]++;
    counts->pairs += changes_runs(&diff);
    counts->false_rows += table_claims_a_change(&diff);
    gate_outcome_free(&outcome);
    diff_free(&diff);
}

static struct trial_counts simulate(struct scenario scenario)
{
    unsigned short dice[3] = {1, 2, 3};
    struct trial_counts counts = {0};

    for (size_t trial = 0; trial < TRIALS; trial++)
        run_trial(&scenario, dice, &counts);
    print_message("pass %zu, inconclusive %zu, fail %zu; %zu pairs; %zu tables with a change\n",
                  counts.verdicts[GATE_PASS], counts.verdicts[GATE_INCONCLUSIVE],
                  counts.verdicts[GATE_FAIL], counts.pairs / TRIALS, counts.false_rows);
    return counts;
}

TEST(normal_critical_values_are_those_of_the_tables)
{
    assert_float_equal(t_distribution_limit(0.05), 1.959964, 1e-5);
    assert_float_equal(t_distribution_limit(0.001), 3.290527, 1e-5);
    assert_float_equal(t_distribution_limit(1e-8), 5.730729, 1e-5);
}

TEST(a_tenth_more_is_caught_and_the_same_code_passes)
{
    struct trial_counts slower = simulate((struct scenario){10, GATE_ON_TOTAL, 2, 100});
    struct trial_counts same = simulate((struct scenario){0, GATE_ON_TOTAL, 2, 100});

    assert_in_range(slower.verdicts[GATE_FAIL], TRIALS * 19 / 20, TRIALS);
    assert_int_equal(slower.verdicts[GATE_PASS], 0);
    assert_in_range(same.verdicts[GATE_PASS], TRIALS * 19 / 20, TRIALS);
    assert_in_range(same.verdicts[GATE_FAIL], 0, TRIALS / 100);
    assert_in_range(same.false_rows, 0, TRIALS / 20);
}

TEST(relative_time_cancels_the_machines_speed)
{
    struct trial_counts counts = simulate((struct scenario){10, GATE_ON_RELATIVE, 2, 100});

    assert_int_equal(counts.verdicts[GATE_FAIL], TRIALS);
    assert_in_range(counts.pairs / TRIALS, 6, 12);
}

/* At the limit, either verdict is wrong, and every look is a chance to give one. */
TEST(looking_repeatedly_does_not_add_false_verdicts)
{
    struct trial_counts counts = simulate((struct scenario){LIMIT, GATE_ON_RELATIVE, 2, 60});

    assert_in_range(counts.verdicts[GATE_FAIL] + counts.verdicts[GATE_PASS], 1, TRIALS / 20);
}

TEST(counts_of_a_few_samples_decide_nothing_by_tying)
{
    struct trial_counts counts = simulate((struct scenario){LIMIT, GATE_ON_TOTAL, 3, 12, 2});

    assert_in_range(counts.verdicts[GATE_FAIL] + counts.verdicts[GATE_PASS], 0, TRIALS / 100);
}

TEST(many_rows_have_no_more_false_alarms_than_one)
{
    struct trial_counts counts = simulate((struct scenario){0, GATE_ON_RELATIVE, 30, 6});

    assert_in_range(counts.false_rows, 0, TRIALS / 20);
    assert_int_equal(counts.verdicts[GATE_FAIL], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normal_critical_values_are_those_of_the_tables),
        cmocka_unit_test(a_tenth_more_is_caught_and_the_same_code_passes),
        cmocka_unit_test(relative_time_cancels_the_machines_speed),
        cmocka_unit_test(looking_repeatedly_does_not_add_false_verdicts),
        cmocka_unit_test(counts_of_a_few_samples_decide_nothing_by_tying),
        cmocka_unit_test(many_rows_have_no_more_false_alarms_than_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
