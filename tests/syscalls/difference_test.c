#include "../unit/unit.h"
#include "analysis/stats/difference.h"
#include "analysis/stats/t_distribution.h"

#include <math.h>

#define TRIALS 2000

TEST(critical_values_are_those_of_the_tables)
{
    assert_float_equal(t_distribution_critical(1, 0.05), 12.706, 0.001);
    assert_float_equal(t_distribution_critical(2, 0.01), 9.925, 0.001);
    assert_float_equal(t_distribution_critical(5, 0.01), 4.032, 0.001);
    assert_float_equal(t_distribution_critical(30, 0.05), 2.042, 0.001);
    assert_float_equal(t_distribution_critical(100000, 0.01), 2.58, 0.005);
}

TEST(few_pairs_have_no_interval)
{
    struct pair pairs[] = {{10, 12}, {20, 24}};
    struct difference difference = difference_of_pairs(&(pair_list){pairs, 2}, 0.01);

    assert_float_equal(difference.base, 15, 0);
    assert_float_equal(difference.added, 3, 0);
    assert_true(isnan(difference.margin));
}

TEST(nothing_is_more_than_wholly_faster)
{
    struct pair pairs[] = {{100, 1}, {100, 30}, {100, 2}, {100, 40}, {100, 3}};
    struct difference difference = difference_of_pairs(&(pair_list){pairs, 5}, 0.01);

    assert_true(difference.low == -1);
}

/* Skewed, and now and then interrupted for far longer than it runs. */
static double noisy_round(unsigned short *dice)
{
    double noise = -3 * log(1 - erand48(dice));
    return 100 + noise + (erand48(dice) < 0.05 ? 1000 * erand48(dice) : 0);
}

static size_t count_claims(size_t count, double added)
{
    unsigned short dice[3] = {1, 2, 3};
    struct pair pairs[100];
    size_t claims = 0;

    for (size_t trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i < count; i++) {
            pairs[i].base = noisy_round(dice);
            pairs[i].test = noisy_round(dice) + added;
        }
        struct difference difference = difference_of_pairs(&(pair_list){pairs, count}, 0.01);
        bool is_claimed = fabs(difference.added) > difference.margin;
        assert_true(isnan(difference.low) || is_claimed == (difference.low * difference.high > 0));
        claims += is_claimed;
    }
    return claims;
}

TEST(equal_sides_differ_about_once_in_a_hundred)
{
    assert_in_range(count_claims(FEWEST_PAIRS, 0), 1, TRIALS / 50);
    assert_in_range(count_claims(100, 0), TRIALS / 400, TRIALS / 50);
}

TEST(disturbed_rounds_do_not_hide_a_difference)
{
    assert_in_range(count_claims(100, 5), TRIALS * 99 / 100, TRIALS);
}

/* The base is noisy and the addition is not, so the addition's margin alone would be far too small.
 */
TEST(the_ratio_allows_for_doubt_about_the_base)
{
    unsigned short dice[3] = {4, 5, 6};
    struct pair pairs[50];
    size_t misses = 0;

    for (size_t trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i < COUNT_OF(pairs); i++) {
            pairs[i].base = 50 + 100 * erand48(dice);
            pairs[i].test = pairs[i].base + 200;
        }
        struct difference difference =
            difference_of_pairs(&(pair_list){pairs, COUNT_OF(pairs)}, 0.01);
        misses += !(difference.low < 2 && 2 < difference.high);
    }
    assert_in_range(misses, TRIALS / 400, TRIALS / 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_are_those_of_the_tables),
        cmocka_unit_test(few_pairs_have_no_interval),
        cmocka_unit_test(nothing_is_more_than_wholly_faster),
        cmocka_unit_test(equal_sides_differ_about_once_in_a_hundred),
        cmocka_unit_test(disturbed_rounds_do_not_hide_a_difference),
        cmocka_unit_test(the_ratio_allows_for_doubt_about_the_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
