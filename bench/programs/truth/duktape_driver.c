/* Duktape builds, sorts and serialises objects, and matches text. */
#include "workload.h"

#include <duktape.h>

#include <stdlib.h>
#include <sys/time.h>

static const char script[] =
    "(function (seed) {"
    "    var items = [];"
    "    for (var i = 0; i < 500; i++) {"
    "        seed = (seed * 16807) % 2147483647;"
    "        items.push({id: i, score: seed % 1000, name: 'item ' + seed % 9973, tags: [i, seed]});"
    "    }"
    "    items.sort(function (a, b) { return a.score - b.score || a.id - b.id; });"
    "    return JSON.parse(JSON.stringify(items)).filter(function (item) {"
    "        return /^item \\d+$/.test(item.name);"
    "    }).length;"
    "})";

/* Duktape's sort takes random pivots, which it seeds from the time. */
int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    (void)zone;
    *time = (struct timeval){0};
    return 0;
}

void workload(int rounds)
{
    duk_context *context = duk_create_heap_default();

    duk_eval_string(context, script);
    for (int round = 1; round <= rounds; round++) {
        duk_dup_top(context);
        duk_push_int(context, round);
        duk_call(context, 1);
        if (duk_get_int(context, -1) != 500)
            abort();
        duk_pop(context);
    }
    duk_destroy_heap(context);
}
