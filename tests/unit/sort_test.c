#include "base/sort.h"
#include "unit.h"

#define MOST_ITEMS 70

struct item {
    unsigned key;
    unsigned place;
};

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct item *)left)->key, ((const struct item *)right)->key);
}

static int compare_whole(const void *left, const void *right)
{
    int order = compare_keys(left, right);

    return order ? order
                 : COMPARE(((const struct item *)left)->place, ((const struct item *)right)->place);
}

/* The strides give items that are equal, in order, in a few runs, scattered, and in reverse. */
TEST(runs_are_sorted_and_equal_items_keep_their_order)
{
    const unsigned modulus = 23;

    for (unsigned count = 0; count <= MOST_ITEMS; count++) {
        for (unsigned stride = 0; stride < modulus; stride++) {
            struct item items[MOST_ITEMS] = {0};
            struct item wanted[MOST_ITEMS] = {0};

            for (unsigned i = 0; i < count; i++)
                items[i] = wanted[i] = (struct item){i * stride % modulus, i};
            qsort(wanted, count, sizeof(*wanted), compare_whole);
            sort_runs(items, count, sizeof(*items), compare_keys);
            assert_memory_equal(items, wanted, sizeof(items));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_are_sorted_and_equal_items_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
