#include "decode/perf/stack_ends.h"

#define NOTABLE_PERCENT 5
#define NOTABLE_STACKS 40

/* A short run has few stacks, of which one or two may be caught as a program starts. */
#define LARGE_PERCENT 20
#define FEWEST_STACKS 5

static const char *remedy_for(enum stack_end end, bool is_live)
{
    switch (end) {
    case STACK_END_NO_FRAME_POINTER:
        return is_live ? "record with --stacks auto, or build with -fno-omit-frame-pointer"
                       : "record with perf's --call-graph dwarf, or build with "
                         "-fno-omit-frame-pointer";
    case STACK_END_NO_TABLES:
        return "build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer";
    case STACK_END_OF_CHAIN:
        return "they are deeper than the kernel follows, so raise kernel.perf_event_max_stack";
    default:
        return "they are deeper than sonde follows, and start at [truncated]";
    }
}

static const char *commonest_module(const struct map *by_module, const struct catalog *catalog)
{
    struct map_slot most = {.key = NO_MODULE};

    map_each(slot, by_module) {
        if (slot->value > most.value)
            most = *slot;
    }

    const char *path =
        most.key < catalog->modules.count ? catalog->modules.items[most.key].path : NULL;
    return path ? path : "[unmapped]";
}

void stack_ends_report(const struct stack_ends *ends, struct catalog *catalog, bool is_live,
                       bool minds_every_copy)
{
    const uint64_t *counts = ends->counts;
    enum stack_end commonest = STACK_END_ROOT + 1;
    uint64_t early = 0;

    for (enum stack_end end = commonest; end < STACK_ENDS; end++) {
        early += counts[end];
        if (counts[end] > counts[commonest])
            commonest = end;
    }

    uint64_t total = early + counts[STACK_END_ROOT];
    if (total)
        metadata_set(metadata_of(catalog), METADATA_UNWOUND,
                     "{count} of {total} stacks reach their thread's root", total - early, total);

    bool is_notable = (early >= NOTABLE_STACKS && early * 100 >= total * NOTABLE_PERCENT) ||
                      (early >= FEWEST_STACKS && early * 100 >= total * LARGE_PERCENT);
    if (counts[STACK_END_OF_COPY] &&
        (minds_every_copy || (is_notable && commonest == STACK_END_OF_COPY)))
        diagnostics_warn(diagnostics_of(catalog), "stacks-truncated",
                         "{count} of {total} stacks were deeper than their copy, and start at "
                         "[truncated]; {}",
                         counts[STACK_END_OF_COPY], total,
                         is_live ? "try --stacks auto as root, or --stacks dwarf with a larger "
                                   "--stack-size; for frames over 64K, build with "
                                   "-fno-omit-frame-pointer and use --stacks fp"
                                 : "record with a larger stack size");
    if (is_notable && commonest != STACK_END_OF_COPY)
        diagnostics_warn(diagnostics_of(catalog), "stacks-end-early",
                         "{count} of {total} stacks end before their thread's root, most often in "
                         "{path}, so callers' totals are too low; {}",
                         early, total, commonest_module(&ends->by_module[commonest], catalog),
                         remedy_for(commonest, is_live));
}

void stack_ends_free(struct stack_ends *ends)
{
    for (size_t i = 0; i < STACK_ENDS; i++)
        map_free(&ends->by_module[i]);
}
