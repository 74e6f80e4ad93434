#include "instrument/patch/sites.h"

/* A switch adds its table's entry to a base within so many instructions of its jump. */
#define DISPATCH_REACH 12

/* What holds for a function and its parts together. */
struct body {
    const struct code_map *map;
    uint32_t function;
    uint32_t entry; /* past any landing instruction */
    unsigned flags;
    operation_list operations;
    VECTOR(struct frame_rule) blind_jumps; /* the frames in which it may jump to any label */
    bool jumps_within;                     /* indirectly */
};

const char *obstacle_text(enum obstacle obstacle)
{
    static const char *const texts[OBSTACLES] = {
        [OBSTACLE_NO_EXTENT] = "no symbol or unwinding table gives the extent",
        [OBSTACLE_NO_CALLER] = "the code is not entered by a call",
        [OBSTACLE_DATA] = "there may be data among the instructions",
        [OBSTACLE_RESTARTABLE] = "the code holds a restartable sequence",
        [OBSTACLE_RUNS_ON] = "the code runs on into the next function",
        [OBSTACLE_NO_ROOM] = "the entry or a return has no room for a jump",
        [OBSTACLE_LOOP] = "a loop leads back to the entry",
        [OBSTACLE_CHANGED] = "the code in memory differs from the file",
        [OBSTACLE_RESOLVER] = "the loader picks among versions, which have to be named",
        [OBSTACLE_TOO_MANY] = "a million functions are patched already",
    };

    return texts[obstacle];
}

static bool is_dispatch(const struct body *body, const struct operation *jump)
{
    size_t before = MIN((size_t)(jump - body->operations.items), DISPATCH_REACH);

    for (const struct operation *earlier = jump - 1; before--; earlier--) {
        if (!operation_falls_through(earlier) || earlier->flow == GOES_TO_CALLEE)
            break;
        if (earlier->flags & OPERATION_SUM && earlier->subject == jump->subject)
            return true;
    }
    return false;
}

static bool is_indirect_call(const struct body *body, const struct operation *jump)
{
    return jump->flags & OPERATION_ACCESS ||
           (code_map_is_frameless(body->map, jump->address) && !is_dispatch(body, jump) &&
            !(body->flags & (PIECE_LABELLED | PIECE_LISTED)));
}

/* Labels in tables are known. Those that code computes from another label are not. */
static void find_blind_jumps(struct body *body)
{
    vector_each(operation, &body->operations) {
        if (operation->flow != GOES_INDIRECTLY || is_indirect_call(body, operation))
            continue;

        body->jumps_within = true;
        if (body->flags & PIECE_LABELLED || !body->map->machine->short_jump_size ||
            (is_dispatch(body, operation) && !(body->flags & PIECE_HAS_TABLE)))
            vector_push(&body->blind_jumps, code_map_rule_at(body->map, operation->address));
    }
}

/* A jump does not change the frame, so it cannot land where the frame is another. */
static bool may_be_target(const struct body *body, uint32_t address)
{
    if (code_map_is(body->map, address, BYTE_TARGET))
        return true;
    if (!body->blind_jumps.count || code_map_is(body->map, address, BYTE_SPARE))
        return false;

    struct frame_rule rule = code_map_rule_at(body->map, address);
    vector_each(frame, &body->blind_jumps) {
        if (frame->base == rule.base && frame->offset == rule.offset)
            return true;
    }
    return false;
}

static unsigned judge_jump(const struct body *body, const struct operation *jump)
{
    const struct code_map *map = body->map;
    uint32_t index = code_map_find(map, jump->target);
    const struct code_piece *to = index == NO_PIECE ? NULL : &map->pieces.items[index];

    /* Having taken its frame down, a function may call itself by a jump. */
    if (index == body->function && jump->target <= body->entry)
        return jump->address > body->entry && !code_map_is_frameless(map, jump[-1].address)
                   ? SITE_EXIT
                   : SITE_LOOP;
    if (index == body->function)
        return 0;
    if (to && to->flags & PIECE_PART)
        return 0;

    /* Some compilers' tables say nothing of epilogues. */
    bool is_to_function = !to || to->start == jump->target;
    return code_map_is_frameless(map, jump->address) ||
                   (is_to_function && jump->flow == GOES_TO_TARGET)
               ? SITE_EXIT
               : 0;
}

static unsigned judge(const struct body *body, const struct operation *operation)
{
    unsigned pinning = OPERATION_PINNED | (body->map->throws_on_fault ? OPERATION_MAY_FAULT : 0);
    unsigned flags = (operation->flags & pinning ? 0 : SITE_MOVABLE) |
                     (operation->address == body->entry ? SITE_ENTRY : 0);

    if (operation->flow == GOES_TO_TARGET || operation->flow == GOES_EITHER_WAY)
        return flags | judge_jump(body, operation);
    if (operation->flow == GOES_BACK ||
        (operation->flow == GOES_INDIRECTLY && is_indirect_call(body, operation)))
        return flags | SITE_EXIT;

    /* An indirect jump to a label has to find that there too. */
    return operation->flags & OPERATION_LANDING && !(flags & SITE_ENTRY) ? 0 : flags;
}

/* What nothing leads to gets no flags, for it may be data. */
static enum obstacle add_sites(const struct body *body, patch_site_list *sites)
{
    const struct operation *previous = NULL; /* if control comes from it */

    vector_each(operation, &body->operations) {
        bool is_target = may_be_target(body, operation->address);
        bool is_reached = previous || is_target;

        vector_push(sites,
                    (struct patch_site){*operation, is_reached ? judge(body, operation) : 0});
        if (vector_last(sites)->flags & SITE_EXIT && operation->flow != GOES_BACK)
            vector_last(sites)->flags |= SITE_TAIL_CALL;
        if (previous && !is_target)
            vector_last(sites)->flags |= SITE_JOINED;

        /* After a call that is the last of its piece, nothing is meant to run. */
        const struct code_piece *piece =
            &body->map->pieces.items[code_map_find(body->map, operation->address)];
        bool is_last = operation->address + operation->size == piece->end;
        previous = is_reached && operation_falls_through(operation) ? operation : NULL;
        if (is_last && previous && !(operation->flags & (OPERATION_PINNED | OPERATION_FILLER)))
            return OBSTACLE_RUNS_ON;
        if (is_last)
            previous = NULL;
    }
    return OBSTACLE_NONE;
}

static enum obstacle read_body(struct body *body)
{
    const struct code_map *map = body->map;
    const struct code_piece *pieces = map->pieces.items;
    if (pieces[body->function].flags & PIECE_PART)
        return OBSTACLE_NO_CALLER;

    for (uint32_t index = body->function; index != NO_PIECE; index = pieces[index].next_part) {
        code_map_decode(map, pieces[index].start, pieces[index].end, &body->operations);
        body->flags |= pieces[index].flags;
    }
    if (body->flags & PIECE_HOLDS_DATA || !body->operations.count)
        return OBSTACLE_DATA;
    if (body->flags & PIECE_RESTARTABLE)
        return OBSTACLE_RESTARTABLE;

    const struct operation *first = body->operations.items;
    body->entry = first->address + (first->flags & OPERATION_LANDING ? first->size : 0);
    if (body->entry >= pieces[body->function].end)
        return OBSTACLE_RUNS_ON;

    find_blind_jumps(body);
    return body->flags & PIECE_LABELLED && !body->jumps_within ? OBSTACLE_DATA : OBSTACLE_NONE;
}

enum obstacle sites_find(const struct code_map *map, uint32_t function, patch_site_list *sites)
{
    struct body body = {map, function};
    enum obstacle obstacle = read_body(&body);

    if (!obstacle)
        obstacle = add_sites(&body, sites);
    vector_free(&body.operations);
    vector_free(&body.blind_jumps);
    return obstacle;
}
