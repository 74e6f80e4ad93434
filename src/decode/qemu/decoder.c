#include "decode/qemu/processor.h"
#include "model/interrupt.h"

#include <inttypes.h>

/* Less unnamed code than one part in this many, such as a few stubs, is not worth a warning. */
#define NOTABLE_FRACTION 100

static uint32_t name_routine(void *context, const struct flow_routine *routine)
{
    return qemu_function_of(((struct qemu_decoder *)context)->plan.symbolizer, routine);
}

static void add_handler_event(struct qemu_decoder *decoder, unsigned kind, uint32_t function,
                              uint64_t number, uint64_t time)
{
    uint64_t values[INTERRUPT_VALUES] = {
        [INTERRUPT_NUMBER] = number,
        [INTERRUPT_STAMP] = time,
        [INTERRUPT_STAMP_UNIT] = UNIT_INSTRUCTIONS,
    };

    batcher_add_detailed(&decoder->interrupts_output, kind, function, time,
                         &(struct detail){DETAIL_INTERRUPT, values, INTERRUPT_VALUES});
}

static void end_traps(void *context, size_t depth, bool has_returned, uint64_t time)
{
    struct qemu_decoder *decoder = context;
    struct qemu_processor *processor = decoder->current;

    while (processor->handlers.count && vector_last(&processor->handlers)->depth >= depth) {
        struct open_handler handler = processor->handlers.items[--processor->handlers.count];

        if (has_returned && handler.depth == depth)
            add_handler_event(decoder, EVENT_LEAVE, 0, handler.number, time);
        else
            batcher_add(&decoder->interrupts_output, EVENT_POP, 0, time);
    }
}

static void begin_trap(void *context, size_t depth, const struct flow_block *handler, uint64_t time)
{
    struct qemu_decoder *decoder = context;
    uint64_t known = map_get(&decoder->translations.vectors, handler->address);
    uint64_t number = known ? known - 1 : INTERRUPT_UNNUMBERED;

    end_traps(decoder, depth, false, time);
    vector_push(&decoder->current->handlers,
                (struct open_handler){depth, number, ++decoder->handler_count});
    add_handler_event(decoder, EVENT_ENTER, name_routine(decoder, handler->routine), number, time);
}

static struct track_type *add_type(struct catalog *catalog, enum track_kind kind,
                                   unsigned capabilities)
{
    return catalog_add_type(
        catalog, track_type_timed(kind, "qemu", UNIT_INSTRUCTIONS, capabilities | IS_EXACT));
}

struct qemu_decoder *qemu_decoder_create(const struct qemu_plan *plan, struct error *error)
{
    struct qemu_decoder *decoder = memory_new(struct qemu_decoder);
    bool ok = true;

    decoder->plan = *plan;
    decoder->phases.repeat = plan->repeat;
    pthread_mutex_init(&decoder->lock, NULL);
    vector_each(text, plan->phases)
        ok = ok && wanted_phases_add(&decoder->phases, *text, &decoder->landmarks, plan->images,
                                     plan->may_map_files, error);
    if (ok && plan->stop_at) {
        decoder->stop = landmarks_add(&decoder->landmarks, plan->stop_at, plan->images,
                                      plan->may_map_files, error);
        ok = decoder->stop || error_prefix(error, "--stop-at");
    }
    if (!ok) {
        qemu_decoder_free(decoder);
        return NULL;
    }

    decoder->types[QEMU_CALLS] = add_type(plan->catalog, TRACK_CALLS, HAS_TRACE);
    decoder->types[QEMU_INTERRUPTS] = add_type(plan->catalog, TRACK_INTERRUPTS, HAS_TRACE);
    decoder->types[QEMU_BLOCKS] =
        add_type(plan->catalog, TRACK_INSTRUCTIONS, HAS_BLOCK_TOTALS | HAS_TIMELINE);
    return decoder;
}

static uint32_t resume_task(void *context, uint64_t time)
{
    struct qemu_decoder *decoder = context;

    task_tracks_switch(&decoder->tasks.tracks, decoder->tasks.chosen, time);
    return task_news_track(&decoder->tasks, decoder->current->tracks[QEMU_CALLS]);
}

void qemu_decoder_expect_tasks(struct qemu_decoder *decoder, const struct qemu_task *table,
                               bool has_lists)
{
    struct task_tracks *tracks = &decoder->tasks.tracks;

    decoder->tasks.table = table;
    tracks->catalog = decoder->plan.catalog;
    tracks->work_type = decoder->types[QEMU_CALLS];
    tracks->states_type = task_tracks_add_type(tracks->catalog, "qemu", UNIT_INSTRUCTIONS,
                                               IS_EXACT | (has_lists ? 0 : HAS_ONLY_RUNNING));
    tracks->pid = 1;
}

void qemu_decoder_forgo_tasks(struct qemu_decoder *decoder)
{
    decoder->tasks.table = NULL;
    decoder->tasks.tracks.states_type->capabilities = IS_LEFT_OUT;
}

void qemu_decoder_start(struct qemu_decoder *decoder, enum qemu_family family, bool is_system)
{
    struct flow_source source = {
        .context = decoder,
        .name = name_routine,
        .traps = !is_system ? FLOW_TRAPS_SIGNALS : FLOW_TRAPS_FAR,
        .begin_trap = begin_trap,
        .end_traps = end_traps,
        .resume_task = decoder->tasks.table ? resume_task : NULL,
        .lock = &decoder->lock,
        .counts_instructions = true,
    };

    decoder->translations =
        (struct qemu_translations){family, is_system, {decoder->plan.images}, &decoder->landmarks};
    qemu_translations_start(&decoder->translations);
    if (is_system && (family == QEMU_ARM || decoder->translations.is_cortex_m))
        source.traps = FLOW_TRAPS_RETURN;
    decoder->stacks = call_stacks_create(&source);
}

static bool refuse_damage(struct error *error)
{
    error_set(error, ERROR_MALFORMED, "what QEMU's plugin wrote makes no sense");
    return error_advise(error, "in user mode, the program may have written over QEMU's memory");
}

bool qemu_decoder_describe(struct qemu_decoder *decoder, struct bytes table, struct error *error)
{
    return qemu_translations_read(&decoder->translations, table) || refuse_damage(error);
}

/* Each counts as a process, since a phase is of a process and each has a clock of its own. */
static struct qemu_processor *add_processor(struct qemu_decoder *decoder, uint32_t ring)
{
    struct qemu_processor *processor = memory_new(struct qemu_processor);
    struct catalog *catalog = decoder->plan.catalog;
    bool is_system = decoder->translations.is_system;

    processor->index = decoder->processor_count++;
    processor->pid = 1 + (uint64_t)(is_system ? ring : processor->index);

    AUTO_FREE char *name = is_system ? text_format("cpu%" PRIu32, ring) : NULL;
    struct track track = {
        .thread =
            catalog_add_thread(catalog, &(struct thread){processor->pid, processor->pid, name}),
        .is_of_processor = is_system,
        .processor = is_system ? ring : 0,
    };
    for (size_t i = 0; i < QEMU_TRACKS; i++) {
        track.type = decoder->types[i];
        processor->tracks[i] = catalog_add_track(catalog, track, NULL);
    }
    return processor;
}

static void begin_turn(struct qemu_decoder *decoder, struct qemu_processor *processor,
                       struct sink *sink)
{
    struct flow_run run = {
        processor->index, .track = task_news_track(&decoder->tasks, processor->tracks[QEMU_CALLS])};

    decoder->current = processor;
    decoder->tasks.tracks.sink = sink;
    call_stacks_begin(decoder->stacks, &run, sink);
    batcher_begin(&decoder->interrupts_output, sink, processor->tracks[QEMU_INTERRUPTS], 0);
    batcher_begin(&decoder->blocks_output, sink, processor->tracks[QEMU_BLOCKS], 0);
}

static bool end_turn(struct qemu_decoder *decoder, bool ends_tracks, struct error *error)
{
    return call_stacks_end(decoder->stacks, error) &&
           task_tracks_check(&decoder->tasks.tracks, error) &&
           batcher_finish(&decoder->interrupts_output, ends_tracks, error) &&
           batcher_finish(&decoder->blocks_output, ends_tracks, error);
}

static void free_processor(struct qemu_processor *processor)
{
    if (!processor)
        return;

    vector_each(run, &processor->runs)
        vector_free(&run->frames);
    vector_free(&processor->runs);
    vector_free(&processor->handlers);
    block_totals_free(&processor->totals);
    free(processor);
}

static bool end_processor(struct qemu_decoder *decoder, struct qemu_processor **slot,
                          struct sink *sink, struct error *error)
{
    begin_turn(decoder, *slot, sink);
    qemu_processor_end(decoder);
    end_traps(decoder, 0, false, (*slot)->instructions);

    free_processor(*slot);
    *slot = NULL;
    return end_turn(decoder, true, error);
}

bool qemu_decoder_take(struct qemu_decoder *decoder, uint32_t ring, const uint32_t *words,
                       size_t count, struct sink *sink, struct error *error)
{
    struct qemu_processor **slot = vector_reach(&decoder->processors, ring);

    for (const uint32_t *end = words + count; words < end && !decoder->is_done;) {
        if (*words == QEMU_WORD_END) {
            if (*slot && !end_processor(decoder, slot, sink, error))
                return false;
            words++;
            continue;
        }

        if (!*slot && decoder->plan.catalog->tracks.count + QEMU_TRACKS > MOST_TRACKS)
            return error_set(error, ERROR_LIMIT, "the program has had too many threads");
        if (!*slot)
            *slot = add_processor(decoder, ring);

        begin_turn(decoder, *slot, sink);
        words += qemu_processor_take(decoder, words, (size_t)(end - words));
        if (!end_turn(decoder, false, error))
            return false;
        if (words < end && *words != QEMU_WORD_END)
            return refuse_damage(error);
    }
    return true;
}

void qemu_decoder_pause(struct qemu_decoder *decoder, bool paused)
{
    decoder->is_paused = paused;
}

bool qemu_decoder_is_done(const struct qemu_decoder *decoder)
{
    return decoder->is_done;
}

uint64_t qemu_decoder_interrupts(const struct qemu_decoder *decoder)
{
    return decoder->interrupts;
}

bool qemu_decoder_flush(struct qemu_decoder *decoder, struct sink *sink, struct error *error)
{
    vector_each(processor, &decoder->processors) {
        if (!*processor)
            continue;

        begin_turn(decoder, *processor, sink);
        qemu_processor_flush(decoder);
        if (!end_turn(decoder, false, error))
            return false;
    }
    return true;
}

static void warn_of_names(const struct qemu_decoder *decoder, struct diagnostics *diagnostics)
{
    map_each(slot, &decoder->different) {
        diagnostics_warn(diagnostics, "code-differs",
                         "{count} instructions ran where {path} has other code, and have no names; "
                         "if that is not another program, pass the build that ran",
                         slot->value, ((const struct image *)(uintptr_t)slot->key)->path);
    }
    if (decoder->unnamed > decoder->instructions / NOTABLE_FRACTION)
        diagnostics_warn(diagnostics, "instructions-unnamed",
                         "{count} of {total} instructions lie outside every known function: pass "
                         "each image that ran with --elf, unstripped; code that moved itself, as "
                         "under ASLR, stays unnamed",
                         decoder->unnamed, decoder->instructions);
}

bool qemu_decoder_finish(struct qemu_decoder *decoder, struct sink *sink, struct error *error)
{
    struct diagnostics *diagnostics = diagnostics_of(decoder->plan.catalog);

    vector_each(processor, &decoder->processors) {
        if (*processor && !end_processor(decoder, processor, sink, error))
            return false;
    }
    warn_of_names(decoder, diagnostics);
    wanted_phases_judge(&decoder->phases, diagnostics);
    if (decoder->stop && !decoder->is_done)
        diagnostics_warn(diagnostics, "stop-unreached",
                         "the recording ended before the code came to {place}",
                         decoder->plan.stop_at);
    return !decoder->stacks || call_stacks_finish(decoder->stacks, diagnostics, sink, error);
}

void qemu_decoder_free(struct qemu_decoder *decoder)
{
    if (!decoder)
        return;

    vector_each(processor, &decoder->processors)
        free_processor(*processor);
    vector_free(&decoder->processors);
    call_stacks_free(decoder->stacks);
    qemu_translations_free(&decoder->translations);
    wanted_phases_free(&decoder->phases);
    task_news_free(&decoder->tasks);
    landmarks_free(&decoder->landmarks);
    map_free(&decoder->different);
    free(decoder);
}
