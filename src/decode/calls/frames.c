#include "decode/calls/frames.h"

#include "base/units.h"
#include "core/layout.h"

/* A step this long from the last position is a switch to another stack, not a large frame. */
#define OWN_REACH (64 * MEBIBYTE)

/* A stack that nobody declared is taken to reach this far around the first position seen on it. */
#define GUESSED_BELOW (8 * MEBIBYTE)
#define GUESSED_ABOVE (4 * KIBIBYTE)

#define DEEPEST_INLINING 256
#define DEEPEST_SELF_INLINING 16
#define DEAD_FRAME_BITS 8
#define LOOSE_SLACK UINT64_C(256)
#define MOST_OTHER_STACKS (1U << 20)

static const struct frame floor_frame = {.position = FLOOR_POSITION};

static uint64_t minus(uint64_t value, uint64_t amount)
{
    return value > amount ? value - amount : 0;
}

static uint64_t plus(uint64_t value, uint64_t amount)
{
    return value < FLOOR_POSITION - amount ? value + amount : FLOOR_POSITION;
}

void frames_start(struct frames *frames, uint64_t own_top)
{
    *frames = (struct frames){.own_top = own_top};
    vector_push(&frames->live, floor_frame);
}

static struct frame *top(const struct frames *frames)
{
    return vector_last(&frames->live);
}

static struct frame *dead_slot(const struct frames *frames, uint64_t key)
{
    return &frames->dead[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - DEAD_FRAME_BITS)];
}

/* An exact leave knows only its position, and a loose one knows its function better. */
static void remember_dead(struct frames *frames, const struct frame *frame)
{
    if (!frames->dead)
        frames->dead = memory_zeroed(1U << DEAD_FRAME_BITS, sizeof(*frames->dead));
    *dead_slot(frames, frame->position) = *frame;
    *dead_slot(frames, frame->code) = *frame;
}

/* For a leave that matches no live frame. */
static bool was_taken_for_dead(const struct frames *frames, const struct probe_move *move)
{
    if (!frames->dead || move->is_catch_up)
        return false;
    if (move->kind == SONDE_LEAVE)
        return dead_slot(frames, move->position)->position == move->position;

    const struct frame *frame = dead_slot(frames, move->code);
    return frame->code == move->code &&
           frame->position - move->position + LOOSE_SLACK <= 2 * LOOSE_SLACK;
}

static void pop(struct frames *frames, unsigned kind, uint64_t time, struct batcher *output)
{
    if (kind == EVENT_UNWIND)
        remember_dead(frames, top(frames));
    frames->live.count--;
    batcher_add(output, kind, 0, time);
}

static void push(struct frames *frames, struct frame frame, unsigned kind, uint64_t time,
                 struct batcher *output)
{
    if (frames->live.count < MOST_STACK_DEPTH) {
        vector_push(&frames->live, frame);
        batcher_add(output, kind, frame.function, time);
    } else {
        frames->too_deep++;
    }
}

static void return_to_own_stack(struct frames *frames, uint64_t time, struct batcher *output)
{
    struct other_stack *stack = frames->current;

    frames->interrupted = NULL;
    if (!stack)
        return;

    for (size_t i = frames->own_count + 1; i < frames->live.count; i++) {
        vector_push(&stack->put_aside, frames->live.items[i]);
        batcher_add(output, EVENT_POP, 0, time);
    }
    frames->live.count = frames->own_count;
    frames->current = NULL;
}

/* The first position at which frames survive this event. */
static uint64_t lowest_alive(const struct probe_move *move)
{
    return move->position + (move->kind == SONDE_ENTER);
}

static void switch_to_stack(struct frames *frames, struct other_stack *stack,
                            const struct probe_move *move, struct batcher *output)
{
    struct other_stack *previous = frames->current;

    return_to_own_stack(frames, move->time, output);
    frames->current = stack;
    frames->own_count = frames->live.count;
    frames->window_low = stack->low;
    frames->window_size = stack->high - stack->low;
    vector_push(&frames->live, floor_frame);

    /* An enter on a reused stack shows the old frames to be dead: they need not come back. */
    vector_each(frame, &stack->put_aside) {
        if ((move->kind & SONDE_KIND_IS_LEAVE) || frame->position >= lowest_alive(move))
            push(frames, *frame, EVENT_PUSH, move->time, output);
    }
    stack->put_aside.count = 0;
    if (frames->live.count == frames->own_count + 1 && previous != stack)
        frames->interrupted = previous;
}

/* The index of the first other stack that ends above a position. */
static size_t first_stack_above(const struct frames *frames, uint64_t position)
{
    return vector_count_leading(each, &frames->others, (*each)->high <= position);
}

static void forget_stack(struct frames *frames, size_t index)
{
    struct other_stack *stack = frames->others.items[index];

    frames->interrupted = NULL;
    vector_free(&stack->put_aside);
    free(stack);
    vector_remove(&frames->others, index);
}

static struct other_stack *add_stack(struct frames *frames, size_t index, uint64_t low,
                                     uint64_t high)
{
    struct other_stack *stack = memory_new(struct other_stack);

    stack->low = low;
    stack->high = high;
    vector_insert(&frames->others, index, stack);
    return stack;
}

static bool is_on_own_stack(const struct frames *frames, uint64_t position)
{
    size_t own_count = frames->current ? frames->own_count : frames->live.count;
    uint64_t lowest =
        own_count > 1 ? frames->live.items[own_count - 1].position : frames->own_recent;
    uint64_t highest = own_count > 1 ? frames->live.items[1].position : frames->own_recent;

    return position <= frames->own_top &&
           (!frames->own_recent ||
            (position >= minus(lowest, OWN_REACH) && position <= plus(highest, OWN_REACH)));
}

/* Makes the stack that the position is on the current one. */
static void find_stack(struct frames *frames, const struct probe_move *move, struct batcher *output)
{
    uint64_t position = move->position;
    size_t index = first_stack_above(frames, position);
    struct other_stack *above = index < frames->others.count ? frames->others.items[index] : NULL;
    if (above && position >= above->low) {
        switch_to_stack(frames, above, move, output);
        return;
    }

    bool is_own = is_on_own_stack(frames, position) || frames->others.count >= MOST_OTHER_STACKS;
    return_to_own_stack(frames, move->time, output);

    /* A stack inside a frame dies with the frame, and its memory is the thread's own again. */
    while (is_own && index && frames->others.items[index - 1]->is_local)
        forget_stack(frames, --index);

    uint64_t low = index ? frames->others.items[index - 1]->high : 0;
    uint64_t high = above ? above->low : FLOOR_POSITION;
    if (!is_own) {
        low = MAX(low, minus(position, GUESSED_BELOW));
        if (position > frames->own_top)
            low = MAX(low, frames->own_top + 1);
        high = MIN(high, plus(position, GUESSED_ABOVE));
        switch_to_stack(frames, add_stack(frames, index, low, high), move, output);
        return;
    }

    frames->own_recent = position;
    frames->window_low = MAX(low, minus(position, OWN_REACH));
    high = MIN(MIN(high, plus(frames->own_top, 1)), plus(position, OWN_REACH));
    frames->window_size = minus(high, frames->window_low);
}

static void follow_position(struct frames *frames, const struct probe_move *move,
                            struct batcher *output)
{
    if (move->position - frames->window_low >= frames->window_size)
        find_stack(frames, move, output);
}

/* What happened out of sight is not known to have ended then. */
static unsigned ending(const struct probe_move *move, unsigned kind)
{
    return move->is_catch_up ? EVENT_POP : kind;
}

/*
 * A loose enter at the position of a frame of the same function is either that function inlined
 * into itself, or a new call of it after longjmp. It is the second if frames below have just died,
 * or if there are more such frames than a compiler makes. Returns how many frames stay.
 */
static size_t survivors_of_loose_enter(const struct frames *frames, const struct probe_move *move,
                                       bool follows_jump)
{
    const struct frame *live = frames->live.items;
    size_t outermost = frames->live.count;
    size_t repeats = 0;

    for (size_t i = outermost;
         live[i - 1].position == move->position && frames->live.count - i < DEEPEST_INLINING; i--) {
        if (live[i - 1].code == move->code) {
            outermost = i - 1;
            repeats++;
        }
    }
    return follows_jump || repeats > DEEPEST_SELF_INLINING ? outermost : frames->live.count;
}

void frames_enter(struct frames *frames, const struct probe_move *move, uint32_t function,
                  struct batcher *output)
{
    follow_position(frames, move, output);

    bool follows_jump = top(frames)->position < lowest_alive(move);
    while (top(frames)->position < lowest_alive(move))
        pop(frames, ending(move, EVENT_UNWIND), move->time, output);
    if (move->kind == SONDE_ENTER_LOOSE && !move->is_catch_up) {
        for (size_t survivors = survivors_of_loose_enter(frames, move, follows_jump);
             frames->live.count > survivors;)
            pop(frames, EVENT_UNWIND, move->time, output);
    }

    push(frames, (struct frame){move->position, move->code, function},
         move->is_catch_up ? EVENT_PUSH : EVENT_ENTER, move->time, output);
}

/*
 * How many frames stay after a loose leave; `*found` says whether the last to go is its own. The
 * position may be above the function's, if it left by a jump to the hook; below, after alloca;
 * and shared with the functions that it is inlined into, or that are inlined into it.
 */
static size_t survivors_of_loose_leave(const struct frames *frames, const struct probe_move *move,
                                       bool *found)
{
    const struct frame *live = frames->live.items;
    size_t count = frames->live.count;

    *found = false;
    for (; live[count - 1].position < move->position; count--)
        *found = live[count - 1].code == move->code;

    uint64_t next_position = live[count - 1].position;
    if (*found && (next_position != move->position || live[count - 1].code != move->code))
        return count;

    for (size_t i = count - 1; live[i].position == next_position && live[i].code; i--) {
        if (live[i].code == move->code) {
            *found = true;
            return i;
        }
    }
    return count;
}

bool frames_leave(struct frames *frames, const struct probe_move *move, struct batcher *output)
{
    follow_position(frames, move, output);

    bool found;
    size_t survivors = frames->live.count;
    if (move->kind == SONDE_LEAVE_LOOSE) {
        survivors = survivors_of_loose_leave(frames, move, &found);
    } else {
        while (frames->live.items[survivors - 1].position < move->position)
            survivors--;
        found = frames->live.items[survivors - 1].position == move->position;
        survivors -= found;
    }

    if (found)
        frames->returned = frames->live.items[survivors].function;

    bool was_alive = !found && was_taken_for_dead(frames, move);
    while (frames->live.count > survivors) {
        bool returns = found && frames->live.count == survivors + 1;
        pop(frames, ending(move, returns ? EVENT_LEAVE : EVENT_UNWIND), move->time, output);
    }

    /* A handler that returns goes back to what it interrupted, which may make no call for long. */
    if (frames->interrupted && top(frames)->position == FLOOR_POSITION) {
        switch_to_stack(frames, frames->interrupted, move, output);
        frames->interrupted = NULL;
    }
    return !was_alive;
}

uint32_t frames_top(const struct frames *frames)
{
    return top(frames)->position == FLOOR_POSITION ? UINT32_MAX : top(frames)->function;
}

bool frames_top_is_inlined(const struct frames *frames)
{
    const struct frame *frame = top(frames);

    return frame->position != FLOOR_POSITION && frame[-1].position == frame->position &&
           frame[-1].function != frame->function;
}

void frames_drop_top(struct frames *frames, uint64_t time, struct batcher *output)
{
    pop(frames, EVENT_POP, time, output);
}

void frames_declare_stack(struct frames *frames, uint64_t low, uint64_t size, uint64_t position,
                          uint64_t time, struct batcher *output)
{
    uint64_t high = plus(low, size);
    size_t index = first_stack_above(frames, low);
    bool is_known = index < frames->others.count && frames->others.items[index]->low == low &&
                    frames->others.items[index]->high == high;
    if (is_known || high == low || frames->others.count >= MOST_OTHER_STACKS)
        return;

    while (index < frames->others.count && frames->others.items[index]->low < high) {
        if (frames->others.items[index] == frames->current)
            return_to_own_stack(frames, time, output);
        forget_stack(frames, index);
    }

    uint64_t own = frames->current ? frames->own_recent : position;
    add_stack(frames, index, low, high)->is_local =
        own < low && low - own < OWN_REACH && high <= frames->own_top;
    frames->window_size = 0;
}

frame_list frames_copy(const struct frames *frames)
{
    frame_list copy = {0};

    vector_each(frame, &frames->live) {
        if (frame->position != FLOOR_POSITION)
            vector_push(&copy, *frame);
    }
    return copy;
}

void frames_inherit(struct frames *frames, const frame_list *parent, uint64_t time,
                    struct batcher *output)
{
    vector_each(frame, parent) {
        struct probe_move move = {SONDE_ENTER_LOOSE, frame->code, frame->position, time, true};
        frames_enter(frames, &move, frame->function, output);
    }
}

void frames_end(struct frames *frames, unsigned kind, uint64_t time, struct batcher *output)
{
    for (; frames->live.count > 1; frames->live.count--) {
        if (top(frames)->position != FLOOR_POSITION)
            batcher_add(output, kind, 0, time);
    }
    frames->current = NULL;
    frames->interrupted = NULL;
    frames->window_size = 0;
}

void frames_free(struct frames *frames)
{
    while (frames->others.count)
        forget_stack(frames, frames->others.count - 1);
    vector_free(&frames->others);
    vector_free(&frames->live);
    free(frames->dead);
}
