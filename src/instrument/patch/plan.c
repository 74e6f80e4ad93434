#include "instrument/patch/plan.h"

#include "instrument/patch/exits.h"

#define SMALLEST_PAGE 4096

/* From the end of a short jump. */
#define SHORT_REACH 127

/* Indexes of a function's sites. */
struct site_run {
    size_t first;
    size_t end;
    size_t jump_size;
    uint32_t island;
};

struct byte_change {
    uint32_t address;
    uint8_t before;
};

/* One function's windows, until it is known that it can have them all. */
struct attempt {
    struct code_map *map;
    patch_site_list sites;
    VECTOR(struct site_run) runs;
    VECTOR(struct byte_change) changes;
};

static uint32_t start_of(const struct attempt *attempt, const struct site_run *run)
{
    return attempt->sites.items[run->first].operation.address;
}

static uint32_t end_of(const struct attempt *attempt, const struct site_run *run)
{
    const struct operation *last = &attempt->sites.items[run->end - 1].operation;
    return last->address + last->size;
}

static bool is_in_one_page(uint32_t one, uint32_t other)
{
    return one / SMALLEST_PAGE == other / SMALLEST_PAGE;
}

static void set_spare(struct attempt *attempt, uint32_t start, uint32_t end, bool is_spare)
{
    for (uint32_t address = start; address < end; address++) {
        uint8_t *byte = &attempt->map->bytes[address - attempt->map->start];

        vector_push(&attempt->changes, (struct byte_change){address, *byte});
        *byte = is_spare ? *byte | BYTE_SPARE : *byte & ~BYTE_SPARE;
    }
}

static bool are_spare(const struct code_map *map, uint32_t start, uint32_t end)
{
    while (start < end && code_map_is(map, start, BYTE_SPARE))
        start++;
    return start >= end;
}

static bool has_room(const struct attempt *attempt, const struct site_run *run, size_t size)
{
    uint32_t start = start_of(attempt, run);
    uint32_t end = end_of(attempt, run);
    bool is_closed = !operation_falls_through(&attempt->sites.items[run->end - 1].operation);

    return is_in_one_page(start, start + (uint32_t)size - 1) &&
           (end - start >= size ||
            (is_closed && are_spare(attempt->map, end, start + (uint32_t)size)));
}

/* Whether an instruction and the one before can share a window. */
static bool can_join(const struct attempt *attempt, size_t index)
{
    const struct patch_site *site = &attempt->sites.items[index];

    return index && index < attempt->sites.count && site->flags & SITE_JOINED &&
           !(site->flags & SITE_ENTRY) && site->flags & site[-1].flags & SITE_MOVABLE;
}

/* Returns false if no window around the site can hold a jump of this size. */
static bool cover(struct attempt *attempt, size_t index, size_t size)
{
    struct site_run *last = attempt->runs.count ? vector_last(&attempt->runs) : NULL;
    struct site_run run = {index, index + 1, size};

    while (end_of(attempt, &run) - start_of(attempt, &run) < size && can_join(attempt, run.end))
        run.end++;
    for (; !has_room(attempt, &run, size); run.first--) {
        if (!can_join(attempt, run.first))
            return false;
        if (last && last->end == run.first) {
            last->end = index + 1;
            return true;
        }
    }

    set_spare(attempt, start_of(attempt, &run), start_of(attempt, &run) + (uint32_t)size, false);
    vector_push(&attempt->runs, run);
    return true;
}

static bool cover_first_call(struct attempt *attempt, size_t entry)
{
    const struct code_map *map = attempt->map;
    struct patch_site *first = &attempt->sites.items[entry];
    size_t pushes = first->operation.flow != GOES_TO_CALLEE;
    if (pushes && (entry + 1 == attempt->sites.count || first->operation.size > 1 ||
                   !(first[1].flags & SITE_JOINED)))
        return false;

    const struct operation *call = &first[pushes].operation;
    struct frame_rule rule = code_map_rule_at(map, call->address);
    if (call->flow != GOES_TO_CALLEE || !call->target || call->size > LONGEST_PATCH ||
        !is_in_one_page(call->address, call->address + call->size - 1) ||
        rule.base != BASE_STACK_POINTER ||
        rule.offset !=
            map->machine->empty_frame + pushes + (first->flags & SITE_AFTER_PUSH ? 1 : 0))
        return false;

    vector_each(site, &attempt->sites) {
        if (site->flags & SITE_LOOP)
            return false;
    }
    first->flags &= pushes ? 0 : ~0U;
    first[pushes].flags |= SITE_ENTRY | (pushes ? SITE_AFTER_PUSH : 0);
    vector_push(&attempt->runs,
                (struct site_run){entry + pushes, entry + pushes + 1, map->machine->jump_size});
    return true;
}

/* Hooks every way to a return instead. A way that is not known only costs a call its end. */
static bool bypass_return(struct attempt *attempt, size_t index)
{
    struct patch_site *exit = &attempt->sites.items[index];
    bool is_run_into = index && exit[-1].flags && operation_falls_through(&exit[-1].operation);
    if (exit->operation.flow != GOES_BACK || exit->flags & (SITE_ENTRY | SITE_JOINED) ||
        (index && exit[-1].operation.flags & OPERATION_PINNED &&
         operation_falls_through(&exit[-1].operation)))
        return false;

    bool is_branched_to = false;
    vector_each(site, &attempt->sites) {
        const struct operation *branch = &site->operation;
        if (branch->flow == GOES_INDIRECTLY && site->flags && !(site->flags & SITE_EXIT))
            return false;
        if ((branch->flow == GOES_EITHER_WAY || branch->flow == GOES_TO_TARGET) && site->flags &&
            branch->target == exit->operation.address) {
            site->flags |= SITE_EXIT;
            is_branched_to = true;
        }
    }

    exit->flags = 0;
    if (is_run_into)
        exit[-1].flags |= SITE_BEFORE_EXIT;
    return is_branched_to;
}

static void start_again(struct attempt *attempt)
{
    attempt->runs.count = 0;
    while (attempt->changes.count) {
        struct byte_change change = attempt->changes.items[--attempt->changes.count];
        attempt->map->bytes[change.address - attempt->map->start] = change.before;
    }
}

static enum obstacle cover_sites(struct attempt *attempt, unsigned wanted, bool may_be_short)
{
    const struct patch_machine *machine = attempt->map->machine;

    for (size_t i = 0; i < attempt->sites.count; i++) {
        const struct patch_site *site = &attempt->sites.items[i];
        if (!(site->flags & wanted) ||
            (attempt->runs.count && i < vector_last(&attempt->runs)->end))
            continue;

        bool is_covered = site->flags & SITE_MOVABLE &&
                          (cover(attempt, i, machine->jump_size) ||
                           (may_be_short && cover(attempt, i, machine->short_jump_size)));
        if (is_covered ||
            (may_be_short && site->flags & SITE_ENTRY && cover_first_call(attempt, i)))
            continue;
        if (!may_be_short || !bypass_return(attempt, i))
            return site->flags & SITE_LOOP ? OBSTACLE_LOOP : OBSTACLE_NO_ROOM;

        start_again(attempt);
        i = SIZE_MAX;
    }
    return OBSTACLE_NONE;
}

static bool is_near(const struct attempt *attempt, const struct site_run *run, uint32_t island)
{
    uint32_t from = start_of(attempt, run) + (uint32_t)run->jump_size;

    return island + SHORT_REACH >= from && island <= from + SHORT_REACH &&
           is_in_one_page(from - 1, island) &&
           is_in_one_page(island, island + (uint32_t)attempt->map->machine->jump_size - 1);
}

static bool take_island(struct attempt *attempt, struct site_run *run, uint32_t start, uint32_t end)
{
    uint32_t size = (uint32_t)attempt->map->machine->jump_size;

    for (uint32_t island = start; island + size <= end; island++) {
        if (is_near(attempt, run, island) && are_spare(attempt->map, island, island + size)) {
            set_spare(attempt, island, island + size, false);
            run->island = island;
            return true;
        }
    }
    return false;
}

static bool is_taken(const struct attempt *attempt, size_t index)
{
    vector_each(run, &attempt->runs) {
        if (index >= run->first && index < run->end)
            return true;
    }
    return false;
}

/* Moves other instructions away only for their room. Returns false if none nearby will do. */
static bool evict(struct attempt *attempt, size_t needy)
{
    uint32_t size = (uint32_t)attempt->map->machine->jump_size;

    for (size_t first = 0; first < attempt->sites.count; first++) {
        struct site_run run = {first, first + 1, size};
        uint32_t start = start_of(attempt, &run);
        if (!is_near(attempt, &attempt->runs.items[needy], start + size) ||
            !is_in_one_page(start, start + size) ||
            !(attempt->sites.items[first].flags & SITE_MOVABLE) || is_taken(attempt, first))
            continue;

        while (end_of(attempt, &run) - start < 2 * size && can_join(attempt, run.end) &&
               !is_taken(attempt, run.end))
            run.end++;
        if (end_of(attempt, &run) - start >= 2 * size) {
            attempt->runs.items[needy].island = start + size;
            vector_push(&attempt->runs, run);
            return true;
        }
    }
    return false;
}

/* What a window's jump leaves over is spare too, but only while that jump is there. */
static bool take_island_in_window(struct attempt *attempt, struct site_run *needy)
{
    uint32_t size = (uint32_t)attempt->map->machine->jump_size;

    vector_each(run, &attempt->runs) {
        uint32_t island = start_of(attempt, run) + size;
        bool is_free = run->jump_size == size && island + size <= end_of(attempt, run) &&
                       is_near(attempt, needy, island) &&
                       is_in_one_page(start_of(attempt, run), island);

        vector_each(other, &attempt->runs)
            is_free &= other->island != island;
        if (is_free) {
            needy->island = island;
            return true;
        }
    }
    return false;
}

static enum obstacle find_islands(struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->runs.count; i++) {
        struct site_run *run = &attempt->runs.items[i];
        uint32_t start = start_of(attempt, run);

        if (run->jump_size != attempt->map->machine->jump_size &&
            !take_island_in_window(attempt, run) &&
            !take_island(attempt, run, start - MIN(start, SHORT_REACH), start + 2 * SHORT_REACH) &&
            !evict(attempt, i))
            return OBSTACLE_NO_ROOM;
    }
    return OBSTACLE_NONE;
}

static void keep_windows(struct patch_plan *plan, struct planned_function *function,
                         const struct attempt *attempt)
{
    function->first_window = (uint32_t)plan->windows.count;
    function->window_count = (uint32_t)attempt->runs.count;
    vector_each(run, &attempt->runs) {
        vector_push(&plan->windows,
                    (struct patch_window){(uint32_t)plan->sites.count,
                                          (uint32_t)(run->end - run->first), run->island});
        for (size_t i = run->first; i < run->end; i++)
            vector_push(&plan->sites, attempt->sites.items[i]);
    }
}

static enum obstacle try_function(struct attempt *attempt, const struct planned_function *function,
                                  bool may_be_short)
{
    struct code_map *map = attempt->map;
    uint32_t piece = code_map_find(map, function->address);

    attempt->sites.count = attempt->runs.count = attempt->changes.count = 0;
    if (piece == NO_PIECE || map->pieces.items[piece].start != function->address)
        return OBSTACLE_NO_EXTENT;

    enum obstacle obstacle = sites_find(map, piece, &attempt->sites);
    if (!obstacle)
        obstacle = cover_sites(attempt, function->code ? SITE_ANY : SITE_ENTRY, may_be_short);
    if (!obstacle)
        obstacle = find_islands(attempt);

    if (obstacle)
        start_again(attempt);
    return obstacle;
}

/* Islands come second, so that they take no padding that a return needs. */
void patch_plan_make(struct patch_plan *plan, struct code_map *map)
{
    struct attempt attempt = {map};

    for (int round = 0; round < (map->machine->short_jump_size ? 2 : 1); round++) {
        vector_each(function, &plan->functions) {
            bool lacks_room =
                function->obstacle == OBSTACLE_NO_ROOM || function->obstacle == OBSTACLE_LOOP;
            if (round ? !lacks_room : function->obstacle)
                continue;

            function->obstacle = try_function(&attempt, function, round > 0);
            if (!function->obstacle)
                keep_windows(plan, function, &attempt);
        }
    }

    vector_each(function, &plan->functions) {
        function->first_exit = (uint32_t)plan->exits.count;
        if (function->obstacle && function->is_named_exactly && function->code)
            exits_find(map, function->address, &plan->exits);
        function->exit_count = (uint32_t)plan->exits.count - function->first_exit;
    }

    vector_free(&attempt.sites);
    vector_free(&attempt.runs);
    vector_free(&attempt.changes);
}

void patch_plan_free(struct patch_plan *plan)
{
    vector_each(signature, &plan->signatures)
        signature_free(*signature);
    vector_free(&plan->signatures);
    vector_free(&plan->functions);
    vector_free(&plan->windows);
    vector_free(&plan->sites);
    vector_free(&plan->exits);
}
