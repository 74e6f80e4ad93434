/* The parts of src/decode/perf that no run on this machine is sure to reach. */
#include "../unit/unit.h"
#include "capture/perf_event/events.h"
#include "capture/perf_event/running.h"
#include "decode/perf/order.h"

static const struct perf_event_attr timed = {.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD};

static void add(struct perf_order *order, uint64_t time, uint64_t label)
{
    uint64_t body[] = {time, label};

    perf_order_add(order, &(struct perf_record){PERF_RECORD_SAMPLE, 0,
                                                bytes_over(body, sizeof(body)), &timed});
}

/* The labels of the records up to a time, as decimal digits. */
static uint64_t take(struct perf_order *order, uint64_t limit)
{
    struct perf_record record;
    struct perf_sample sample;
    uint64_t labels = 0;

    while (perf_order_next(order, limit, &record)) {
        assert_true(perf_record_sample(&record, &sample));
        labels = labels * 10 + sample.period;
    }
    return labels;
}

TEST(records_come_out_by_time_and_then_by_arrival)
{
    struct perf_order order = {0};

    add(&order, 10, 1);
    add(&order, 40, 5);
    add(&order, 20, 2);
    add(&order, 20, 3);
    assert_int_equal(take(&order, 25), 123);
    add(&order, 30, 4);
    add(&order, 40, 6);
    assert_int_equal(take(&order, UINT64_MAX), 456);
    perf_order_free(&order);
}

TEST(a_sample_that_overruns_its_record_is_refused)
{
    struct perf_event_attr chained = {.sample_type = PERF_SAMPLE_CALLCHAIN};
    uint64_t body[] = {UINT64_C(1) << 61, 0};
    struct perf_record record = {PERF_RECORD_SAMPLE, 0, bytes_over(body, sizeof(body)), &chained};
    struct perf_sample sample;

    assert_false(perf_record_sample(&record, &sample));
    body[0] = 1;
    assert_true(perf_record_sample(&record, &sample));
}

TEST(lists_of_processors)
{
    id_list cpus = {0};

    assert_true(perf_parse_cpus("0-2,8", &cpus));
    assert_int_equal(cpus.count, 4);
    assert_int_equal(cpus.items[3], 8);
    assert_false(perf_parse_cpus("3-1", &cpus));
    assert_false(perf_parse_cpus("0-", &cpus));
    assert_false(perf_parse_cpus("1,", &cpus));
    vector_free(&cpus);
}

TEST(a_kernel_module_ends_where_the_next_begins)
{
    char modules[] = "nvme 8192 0 - Live 0xffffffffc0001000\n"
                     "xfs 65536 1 - Live 0xffffffffc0000000 (E)\n"
                     "hidden 4096 0 - Live 0x0000000000000000\n";
    struct catalog *catalog = catalog_create();
    struct image_cache images = {0};
    struct sideband sideband;

    sideband_start(&sideband, catalog, &images, NULL);
    running_add_modules(&sideband, modules);
    assert_string_equal(
        sideband_locate(&sideband, &sideband.kernel, 0xffffffffc0000fff).file->module.path,
        "[xfs]");
    assert_string_equal(
        sideband_locate(&sideband, &sideband.kernel, 0xffffffffc0001000).file->module.path,
        "[nvme]");
    assert_string_equal(
        sideband_locate(&sideband, &sideband.kernel, 0xffffffff81000000).file->module.path,
        "[kernel]");

    sideband_free(&sideband);
    image_cache_free(&images);
    catalog_free(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_out_by_time_and_then_by_arrival),
        cmocka_unit_test(a_sample_that_overruns_its_record_is_refused),
        cmocka_unit_test(lists_of_processors),
        cmocka_unit_test(a_kernel_module_ends_where_the_next_begins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
