/*
 * Rebuilds a thread's call stack from stack positions, so that it is right again after longjmp,
 * a throw or a gap. The stack grows down: a frame is dead once an event happens above it.
 *
 * Frames on another stack (a coroutine's, or a signal handler's) are shown on top of the thread's
 * own while that stack is in use, and put aside while it is not.
 */
#ifndef DECODE_CALLS_FRAMES_H
#define DECODE_CALLS_FRAMES_H

#include "base/vector.h"
#include "model/batcher.h"

/* No frame lies above a floor. One starts each stack, so that loops need no test for empty. */
#define FLOOR_POSITION (UINT64_MAX - 1)

struct frame {
    uint64_t position;
    uint64_t code;
    uint32_t function;
};

typedef VECTOR(struct frame) frame_list;

struct other_stack {
    uint64_t low;
    uint64_t high;
    bool is_local; /* it is a variable of some frame on the thread's own stack */
    frame_list put_aside;
};

struct frames {
    frame_list live; /* a floor, the thread's own frames; and a floor, the current other stack's */

    /* An event at a position in this window is on the stack that the last one was on. */
    uint64_t window_low;
    uint64_t window_size;

    uint64_t own_top;                    /* nothing of the thread's own stack lies above */
    uint64_t own_recent;                 /* some position on it; 0 until there is one */
    VECTOR(struct other_stack *) others; /* by address */
    struct other_stack *current;         /* null on the thread's own */
    struct other_stack *interrupted;     /* the one in use before that, if `current` was empty */
    size_t own_count;                    /* of `live`, while on another */

    uint32_t returned;  /* the function of the last frame that a leave matched */
    struct frame *dead; /* some that ended without returning, in a hash table; or null */
    uint64_t too_deep;  /* calls that were left out, past MOST_STACK_DEPTH */
};

/* One event from a probe. */
struct probe_move {
    unsigned kind; /* SONDE_ENTER and so on */
    uint64_t code;
    uint64_t position;
    uint64_t time;
    bool is_catch_up; /* it happened unrecorded, at some earlier time */
};

void frames_start(struct frames *frames, uint64_t own_top);
void frames_enter(struct frames *frames, const struct probe_move *move, uint32_t function,
                  struct batcher *output);

/* Returns false if its frame had been taken for dead: there is a stack that nobody declared. */
bool frames_leave(struct frames *frames, const struct probe_move *move, struct batcher *output);

/* The function on top; or UINT32_MAX, if the current stack has none. */
uint32_t frames_top(const struct frames *frames);

/* Whether that one shares its place on the stack with another function. */
bool frames_top_is_inlined(const struct frames *frames);

/* Puts that one out of sight. */
void frames_drop_top(struct frames *frames, uint64_t time, struct batcher *output);

/* `position` is that of the code which declares the stack. */
void frames_declare_stack(struct frames *frames, uint64_t low, uint64_t size, uint64_t position,
                          uint64_t time, struct batcher *output);

/* The frames in sight, for a child of fork, which gives them to frames_inherit(). */
frame_list frames_copy(const struct frames *frames);
void frames_inherit(struct frames *frames, const frame_list *parent, uint64_t time,
                    struct batcher *output);

/* Pops every frame with an event of this kind. */
void frames_end(struct frames *frames, unsigned kind, uint64_t time, struct batcher *output);

void frames_free(struct frames *frames);

#endif
