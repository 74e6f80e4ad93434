/* Private to decoder.c, which owns the state, and processor.c, which follows one ring's words. */
#ifndef DECODE_QEMU_PROCESSOR_H
#define DECODE_QEMU_PROCESSOR_H

#include "decode/qemu/block_totals.h"
#include "decode/qemu/decoder.h"
#include "decode/qemu/phase_runs.h"
#include "decode/qemu/task_news.h"

#define QEMU_MOST_MOVES 4096

enum qemu_track {
    QEMU_CALLS,
    QEMU_INTERRUPTS,
    QEMU_BLOCKS,
    QEMU_TRACKS,
};

struct open_handler {
    size_t depth; /* of the call stack below it */
    uint64_t number;
    uint64_t serial;
};

struct qemu_processor {
    uint32_t index; /* among all that there have been */
    uint32_t tracks[QEMU_TRACKS];
    uint64_t pid;

    uint32_t held;           /* the last word, as the next may say that it was cut; or 0 */
    struct qemu_piece *last; /* null at the start, and after a pause */
    uint64_t instructions;
    uint64_t moved;      /* how many of them the moves account for */
    uint64_t checkpoint; /* when its totals are next told */

    struct block_totals totals;
    phase_run_list runs;
    VECTOR(struct open_handler) handlers;
    size_t move_count;
    struct flow_move moves[QEMU_MOST_MOVES];
};

struct qemu_decoder {
    struct qemu_plan plan;
    struct track_type *types[QEMU_TRACKS];
    struct qemu_translations translations;
    struct landmarks landmarks;
    struct wanted_phases phases;
    landmark_set stop;

    struct task_news tasks;
    struct call_stacks *stacks;
    pthread_mutex_t lock;
    VECTOR(struct qemu_processor *) processors; /* by ring; null where none is running */
    uint32_t processor_count;
    bool is_paused;
    bool is_done;

    uint64_t handler_count;
    uint64_t interrupts;
    uint64_t instructions;
    uint64_t unnamed;     /* of those */
    struct map different; /* by image: those that ran where it has other code */

    /* Of the processor whose words are being taken. */
    struct qemu_processor *current;
    struct batcher interrupts_output;
    struct batcher blocks_output;
};

/*
 * These are for the current processor. The first returns how many words it took: it stops at
 * QEMU_WORD_END, and at one that makes no sense.
 */
size_t qemu_processor_take(struct qemu_decoder *decoder, const uint32_t *words, size_t count);
void qemu_processor_flush(struct qemu_decoder *decoder);
void qemu_processor_end(struct qemu_decoder *decoder);

#endif
