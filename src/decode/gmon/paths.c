#include "decode/gmon/paths.h"

#include "base/units.h"
#include "decode/arcs/share_out.h"
#include "model/batcher.h"

/* How far each function's credits have been handed out. */
struct cursor {
    size_t index;
    uint64_t used;
};

struct gmon_paths {
    struct path_visitor visitor;
    const struct credits *credits;
    struct cursor *cursors; /* by function */
    struct batcher output;
};

static void enter_path(struct path_visitor *visitor, uint32_t function, uint64_t calls,
                       uint64_t self)
{
    struct gmon_paths *paths = CONTAINER_OF(visitor, struct gmon_paths, visitor);
    struct cursor *cursor = &paths->cursors[function];

    batcher_add(&paths->output, EVENT_PUSH, function, 0);
    if (calls)
        batcher_add_detailed(&paths->output, EVENT_SUMMARY, 0, 0,
                             &(struct detail){DETAIL_SUMMARY, &calls, SUMMARY_CALLS + 1});

    for (uint64_t left = self; left;) {
        const struct credit *credit = &paths->credits->samples.items[cursor->index];
        uint64_t count = MIN(left, credit->count - cursor->used);
        uint64_t values[SAMPLE_VALUES] = {
            [SAMPLE_COUNT] = count,
            [SAMPLE_WEIGHT] = credit->rate ? count * SECOND / credit->rate : count,
            [SAMPLE_SPAN] = credit->span,
            [SAMPLE_SHARED] = credit->is_shared,
        };
        batcher_add_detailed(&paths->output, EVENT_SAMPLE, credit->offset, 0,
                             &(struct detail){DETAIL_SAMPLE, values, SAMPLE_VALUES});

        left -= count;
        cursor->used += count;
        if (cursor->used == credit->count)
            *cursor = (struct cursor){cursor->index + 1, 0};
    }
}

static void leave_path(struct path_visitor *visitor, uint32_t function)
{
    (void)function;
    batcher_add(&CONTAINER_OF(visitor, struct gmon_paths, visitor)->output, EVENT_POP, 0, 0);
}

bool gmon_paths_deliver(const struct credits *credits, size_t function_count, struct sink *sink,
                        struct error *error)
{
    AUTO_FREE struct gmon_paths *paths = memory_new(struct gmon_paths);
    AUTO_FREE struct cursor *cursors = memory_zeroed(function_count + 1, sizeof(*cursors));
    AUTO_FREE uint64_t *selves = memory_zeroed(function_count + 1, sizeof(*selves));
    struct weighted_graph graph = {
        function_count,       selves,
        credits->arcs.count,  credits->arcs.items,
        credits->calls.items, credits->calls.items,
    };

    for (size_t i = credits->samples.count; i-- > 0;) {
        const struct credit *credit = &credits->samples.items[i];
        cursors[credit->function].index = i;
        selves[credit->function] += credit->count;
    }

    paths->visitor = (struct path_visitor){enter_path, leave_path};
    paths->credits = credits;
    paths->cursors = cursors;
    batcher_begin(&paths->output, sink, 0, 0);
    return share_out(&graph, &paths->visitor, error) && batcher_finish(&paths->output, true, error);
}
