#include "../unit/unit.h"
#include "analysis/stats/latency.h"
#include "model/buckets.h"

#include <math.h>

TEST(buckets_are_narrow_and_leave_nothing_out)
{
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
        uint64_t lowest = bucket_lowest(bucket);
        uint64_t highest = bucket_highest(bucket);

        assert_int_equal(bucket_of(lowest), bucket);
        assert_int_equal(bucket_of(highest), bucket);
        assert_int_equal(lowest, bucket ? bucket_highest(bucket - 1) + 1 : 0);
        assert_true(highest - lowest <= lowest / 64);
    }
    assert_int_equal(bucket_of(UINT64_MAX), BUCKETS - 1);
}

/* In doubles, these squares would cancel to nothing. */
TEST(a_small_spread_of_long_calls_is_exact)
{
    struct latency latency = {0};

    for (uint64_t i = 1; i <= 3; i++)
        latency_add_call(&latency, NULL, UINT64_C(1000000000000000) + i);
    assert_float_equal(latency_deviation(&latency), 1, 1e-6);
    latency_free(&latency);
}

TEST(a_damaged_summary_is_harmless)
{
    uint64_t values[LATENCY_COUNTS + 4];
    struct latency latency = {0};
    uint64_t counts[LATENCY_OCTAVES] = {0};

    memset(values, 0xff, sizeof(values));
    values[LATENCY_OUTCOME] = OUTCOME_RETURNED;
    values[LATENCY_FIRST_BUCKET] = BUCKETS - 1;
    latency_add_summary(&latency, &(struct detail){DETAIL_RESULT, values, COUNT_OF(values)});
    latency_count_octaves(&latency, counts);

    assert_int_equal(latency.buckets.count, 1);
    assert_int_equal(counts[LATENCY_OCTAVES - 1], UINT64_MAX);
    assert_true(isfinite(latency_percentile(&latency, 99)));
    latency_free(&latency);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_narrow_and_leave_nothing_out),
        cmocka_unit_test(a_small_spread_of_long_calls_is_exact),
        cmocka_unit_test(a_damaged_summary_is_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
