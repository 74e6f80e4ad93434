#include "../unit/unit.h"
#include "compare/difference.h"

#include <math.h>

#define TRIALS 2000

TEST(critical_values_are_those_of_the_tables)
{
    assert_float_equal(difference_critical_t(1, 0.05), 12.706, 0.001);
    assert_float_equal(difference_critical_t(2, 0.01), 9.925, 0.001);
    assert_float_equal(difference_critical_t(5, 0.01), 4.032, 0.001);
    assert_float_equal(difference_critical_t(30, 0.05), 2.042, 0.001);
    assert_float_equal(difference_critical_t(100000, 0.01), 2.58, 0.005);
}

TEST(few_pairs_have_no_interval)
{
    struct pair pairs[] = {{10, 12}, {20, 24}};
    struct difference difference = difference_of(&(pair_list){pairs, 2}, 0.01);

    assert_float_equal(difference.base, 15, 0);
    assert_float_equal(difference.added, 3, 0);
    assert_true(isnan(difference.margin));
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
        struct difference difference = difference_of(&(pair_list){pairs, count}, 0.01);
        claims += fabs(difference.added) > difference.margin;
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_are_those_of_the_tables),
        cmocka_unit_test(few_pairs_have_no_interval),
        cmocka_unit_test(equal_sides_differ_about_once_in_a_hundred),
        cmocka_unit_test(disturbed_rounds_do_not_hide_a_difference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
