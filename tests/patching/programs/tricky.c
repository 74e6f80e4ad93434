/* Calls each function of tricky.S and of its own ten times, and prints what they return. */
#include "traced.h"

#include <limits.h>

typedef long function(long, long);

function uses_flags, fills_red_zone, loops_at_entry, reads_relative, may_tail_call, needs_islands,
    holds_data, has_no_room, runs_on, starts_with_call, has_lone_return;

/* With no frame, and cases that run on into each other. */
TRACED long switches(long choice, long value)
{
    switch (choice) {
    case 1:
        value += 3;
        /* fall through */
    case 2:
        value ^= 5;
        /* fall through */
    case 3:
        return value;
    case 4:
        value *= 9;
        /* fall through */
    case 5:
        value--;
        /* fall through */
    case 6:
        return -value;
    case 7:
        return reads_relative(value, value);
    default:
        return 0;
    }
}

TRACED long jumps_by_address(long choice, long value)
{
    static const void *const labels[] = {&&first, &&second, &&last};

    goto *labels[choice % 3];
first:
    value += 7;
second:
    value *= 3;
last:
    return value;
}

/* No table holds these labels, but only their distances from one. */
TRACED long jumps_by_distance(long choice, long value)
{
    static const short distances[] = {0, &&second - &&first, &&last - &&first};

    goto *(&&first + distances[choice % 3]);
first:
    value += 7;
second:
    value *= 3;
last:
    return value;
}

TRACED __attribute__((cold)) long complain(long value)
{
    return value + 100;
}

TRACED long has_cold_part(long choice, long value)
{
    return choice % 4 == 0 ? 2 * complain(value) : value;
}

int main(void)
{
    static function *const functions[] = {
        uses_flags,       fills_red_zone,    loops_at_entry,  may_tail_call,
        needs_islands,    holds_data,        runs_on,         switches,
        jumps_by_address, jumps_by_distance, has_cold_part,
#ifdef __x86_64__
        has_no_room,      starts_with_call,  has_lone_return,
#endif
    };

    for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++) {
        for (long first = 1; first <= 10; first++) {
            long second = first % 2 ? first - 1 : functions[i] == uses_flags ? LONG_MAX : -first;
            printf("%ld ", functions[i](functions[i] == may_tail_call ? first % 2 : first, second));
        }
        printf("\n");
    }
    return 0;
}
