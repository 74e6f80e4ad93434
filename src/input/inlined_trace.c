/*
 * A trace's blocks say which code ran, and when each began. The time until the next event is shared
 * out among a block's instructions, as the decoder does between timing packets.
 */
#include "input/inlined.h"
#include "model/stage.h"
#include "symbols/disassembly.h"
#include "symbols/inlining.h"

/* Instructions in a row that lie in the same inlined functions. */
struct block_piece {
    uint32_t offset;   /* in the function */
    uint32_t position; /* how many of the block's instructions come before */
};

struct block {
    uint64_t size;
    uint32_t function;
    uint32_t instructions;
    size_t first_piece;
    size_t piece_count;
};

struct tracer_thread {
    id_list stack;  /* as shown, outermost first */
    size_t running; /* 1 + the index of a block whose end has not been seen; or 0 */
    uint64_t since;
};

struct tracer {
    struct stage stage;
    struct inlining inlining;
    struct map disassemblers; /* by machine */
    struct map indexes;       /* from a function and an offset to 1 + an index in `blocks` */
    VECTOR(struct block) blocks;
    VECTOR(struct block_piece) pieces;
    VECTOR(struct tracer_thread) threads;
};

static struct disassembler *disassembler_for(struct tracer *tracer, const struct image *image)
{
    if (!map_get(&tracer->disassemblers, image->machine))
        map_put(&tracer->disassemblers, image->machine,
                (uintptr_t)disassembler_create(image->machine, false, IGNORED_ERROR));
    return map_get_pointer(&tracer->disassemblers, image->machine);
}

/* 0 if the code cannot be read. */
static size_t instruction_size(struct tracer *tracer, uint32_t function, uint32_t offset)
{
    const struct function *holder = &tracer->inlining.catalog->functions.items[function];
    const struct image *image = symbolizer_image(tracer->inlining.symbolizer, holder->module);
    struct disassembler *disassembler =
        image && image->elf ? disassembler_for(tracer, image) : NULL;
    if (!disassembler)
        return 0;

    uint64_t address = holder->address + offset;
    struct bytes code = image_code_at(image, address);
    return bytes_left(&code) ? disassembler_decode(disassembler, code, address).size : 0;
}

static struct block divide_block(struct tracer *tracer, uint32_t function, uint32_t start,
                                 uint64_t size)
{
    struct block block = {size, function, .first_piece = tracer->pieces.count};
    uint32_t previous[MOST_INLINED];
    size_t previous_count = 0;

    for (uint64_t done = 0, step = 1; step && done < MAX(size, 1); done += step) {
        uint32_t offset = start + (uint32_t)done;
        struct inlined_chain chain = inlining_at(&tracer->inlining, function, offset);
        size_t count = MIN(chain.count, MOST_INLINED);

        if (!done || count != previous_count ||
            (count && memcmp(chain.functions, previous, count * sizeof(*previous)) != 0))
            vector_push(&tracer->pieces, (struct block_piece){offset, block.instructions});
        for (previous_count = 0; previous_count < count; previous_count++)
            previous[previous_count] = chain.functions[previous_count];

        block.instructions++;
        step = instruction_size(tracer, function, offset);
    }
    block.piece_count = tracer->pieces.count - block.first_piece;
    return block;
}

/* Returns 1 + its index. An interrupt cuts a block short, so one start may have several sizes. */
static size_t find_block(struct tracer *tracer, uint32_t function, uint32_t offset, uint64_t size)
{
    uint64_t key = ((uint64_t)function << 32 | offset) ^ size << 48;

    for (size_t index; (index = map_get(&tracer->indexes, key)); key++) {
        const struct block *block = &tracer->blocks.items[index - 1];
        if (block->function == function && block->size == size &&
            tracer->pieces.items[block->first_piece].offset == offset)
            return index;
    }

    struct block block = divide_block(tracer, function, offset, size);
    map_put(&tracer->indexes, key, 1 + vector_push(&tracer->blocks, block));
    return tracer->blocks.count;
}

/* The depth of the top function that has a real frame. */
static size_t real_depth(const struct tracer *tracer, const id_list *stack)
{
    const struct function *functions = tracer->inlining.catalog->functions.items;
    size_t depth = stack->count;

    while (depth && functions[stack->items[depth - 1]].is_inlined)
        depth--;
    return depth;
}

static void show_chain(struct tracer *tracer, id_list *stack, struct inlined_chain chain,
                       uint64_t time)
{
    size_t base = real_depth(tracer, stack);
    size_t shared = 0;

    while (shared < MIN(chain.count, stack->count - base) &&
           stack->items[base + shared] == chain.functions[shared])
        shared++;

    for (; stack->count > base + shared; stack->count--)
        batcher_add(&tracer->stage.batcher, EVENT_POP, 0, time);
    for (; shared < chain.count; shared++) {
        batcher_add(&tracer->stage.batcher, EVENT_PUSH, chain.functions[shared], time);
        vector_push(stack, chain.functions[shared]);
    }
}

/* The last instruction's functions stay on the stack, so a call is made from within them. */
static void end_block(struct tracer *tracer, struct tracer_thread *thread, uint64_t end)
{
    const struct block *block = &tracer->blocks.items[thread->running - 1];

    for (size_t i = 0; i < block->piece_count; i++) {
        const struct block_piece *piece = &tracer->pieces.items[block->first_piece + i];
        unsigned __int128 elapsed = (unsigned __int128)(end - thread->since) * piece->position;

        show_chain(tracer, &thread->stack,
                   inlining_at(&tracer->inlining, block->function, piece->offset),
                   thread->since + (i ? (uint64_t)(elapsed / block->instructions) : 0));
    }
    inlining_note(&tracer->inlining, block->function, block->instructions);
    thread->running = 0;
}

static void rewrite(struct stage *stage, const struct batch *batch)
{
    struct tracer *tracer = CONTAINER_OF(stage, struct tracer, stage);
    struct tracer_thread *thread = vector_reach(&tracer->threads, batch->track);
    id_list *stack = &thread->stack;

    /* A block is held back until it has ended. */
    stage->batcher.watermark = 0;

    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        if (thread->running)
            end_block(tracer, thread, event->kind == EVENT_SKIP ? thread->since : event->time);

        if (event->kind == EVENT_BLOCK) {
            size_t depth = real_depth(tracer, stack);
            uint64_t size = detail_value(event_detail(batch, event), BLOCK_SIZE);

            if (depth && event->id != NO_OFFSET)
                thread->running = find_block(tracer, stack->items[depth - 1], event->id, size);
            thread->since = event->time;
            continue;
        }

        if (event_pushes(event->kind)) {
            vector_push(stack, event->id);
        } else if (event_pops(event->kind)) {
            show_chain(tracer, stack, (struct inlined_chain){0}, event->time);
            stack->count--;
        }
        batcher_forward(&stage->batcher, batch, event);
    }
    if (batch->ends_track)
        vector_free(stack);
}

static void finish(struct stage *stage)
{
    inlining_judge(&CONTAINER_OF(stage, struct tracer, stage)->inlining, 1, "instructions");
}

static void free_tracer(struct stage *stage)
{
    struct tracer *tracer = CONTAINER_OF(stage, struct tracer, stage);

    map_each(slot, &tracer->disassemblers)
        disassembler_free((struct disassembler *)(uintptr_t)slot->value);
    vector_each(thread, &tracer->threads)
        vector_free(&thread->stack);
    map_free(&tracer->disassemblers);
    map_free(&tracer->indexes);
    vector_free(&tracer->blocks);
    vector_free(&tracer->pieces);
    vector_free(&tracer->threads);
    symbolizer_free(tracer->inlining.symbolizer);
    inlining_free(&tracer->inlining);
    free(tracer);
}

struct stream *inlined_trace(struct stream *inner, struct image_cache *images)
{
    struct tracer *tracer = memory_new(struct tracer);

    inner->choice.type->capabilities &= ~(unsigned)HAS_BLOCKS;
    inlining_declare(inner->catalog);
    tracer->inlining = (struct inlining){inner->catalog, symbolizer_create(inner->catalog, images)};
    symbolizer_follow(tracer->inlining.symbolizer, true);
    tracer->stage.rewrite = rewrite;
    tracer->stage.finish = finish;
    tracer->stage.free = free_tracer;
    return stage_wrap(&tracer->stage, inner);
}
