/*
 * The stream. Work goes in rounds: while one thread passes on the pieces that the last round
 * decoded and cuts those of the next, the others decode this round's. Pieces and rounds are the
 * same however many threads there are, and so is the result.
 */
#include "base/units.h"
#include "decode/pt/labels.h"
#include "os/workers.h"

/* A round has as many pieces as make this size, within these bounds. */
#define ROUND_SIZE (128 * KIBIBYTE)
#define FEWEST_PIECES 8
#define MOST_PIECES 32

/* More would only wait for the one that passes events on. */
#define MOST_WORKERS 8

struct piece_job {
    struct buffer_state *buffer;
    struct pt_piece piece;
    uint64_t time; /* at its start */
    struct pt_moves moves;
    size_t passed; /* runs of those */
    struct piece_job *next;
};

typedef VECTOR(struct piece_job *) job_list;

struct buffer_state {
    struct pt_splitter splitter;
    uint32_t usual_thread;
    struct piece_job *upcoming; /* cut, but not in a round yet; null at the end */
    struct piece_job *oldest;   /* of those that were decoded */
    struct piece_job *newest;
    uint32_t thread; /* that it was last running */
    bool was_away;
    bool has_stopped;
};

struct pt_decoder {
    struct stream stream;
    struct pt_trace *trace;
    VECTOR(struct buffer_state) buffers;
    struct workers *workers;
    struct pt_block_cache caches[MOST_WORKERS];
    struct pt_labels labels;
    struct call_stacks *stacks;
    id_list tracks; /* by the machine's thread: 1 + an id in the catalog, or 0 */

    job_list jobs; /* all there are */
    job_list spare;
    job_list round;
    job_list next_round;
    uint64_t limit;     /* nothing that is yet to be decoded is earlier */
    uint64_t stop_time; /* when a stop range was entered, or UINT64_MAX */

    uint64_t size;
    uint64_t skipped;
    bool has_time;
    bool has_fine_time;
    bool has_unused_time;
    struct map last_buffers; /* by thread, if there is no time */
    bool has_ended;

    struct sink *sink;
    struct error *error;
    bool has_failed;
};

static uint64_t time_at_start(const struct pt_timing *timing, const struct pt_piece *piece)
{
    uint64_t payload = pt_piece_time(piece);

    return payload ? pt_timing_extend(timing, payload) : 0;
}

static void cut_upcoming(struct pt_decoder *decoder, struct buffer_state *buffer)
{
    if (!decoder->spare.count) {
        vector_push(&decoder->jobs, memory_new(struct piece_job));
        vector_push(&decoder->spare, *vector_last(&decoder->jobs));
    }

    struct piece_job *job = *vector_last(&decoder->spare);
    bool has_piece = pt_splitter_next(&buffer->splitter, &job->piece);
    decoder->skipped += job->piece.skipped;
    buffer->upcoming = has_piece ? job : NULL;
    if (!has_piece)
        return;

    decoder->spare.count--;
    decoder->size += job->piece.size;
    job->buffer = buffer;
    job->time = time_at_start(&decoder->trace->timing, &job->piece);
    job->passed = 0;
    job->next = NULL;
}

static struct buffer_state *earliest_upcoming(const struct pt_decoder *decoder)
{
    struct buffer_state *earliest = NULL;

    vector_each(buffer, &decoder->buffers) {
        if (buffer->upcoming && (!earliest || buffer->upcoming->time < earliest->upcoming->time))
            earliest = buffer;
    }
    return earliest;
}

static const struct flow_move *start_of_run(const struct piece_job *job, size_t run)
{
    return job->moves.list.items + (run ? job->moves.run_ends.items[run - 1] : 0);
}

static uint64_t next_time(const struct buffer_state *buffer)
{
    return start_of_run(buffer->oldest, buffer->oldest->passed)->time;
}

/* Only time can put what a thread did on two processors in order. */
static void note_untimed_run(struct pt_decoder *decoder, const struct buffer_state *buffer)
{
    const struct buffer_state *last = map_get_pointer(&decoder->last_buffers, buffer->thread);

    if (last && last != buffer)
        diagnostics_add_gaps(
            diagnostics_of(decoder->stream.catalog),
            MESSAGE("pt-unordered", "a thread moved between processors, and with no timestamps its "
                                    "calls cannot be put in order"),
            "record with the TSC, or keep the program to one processor", 1, 0);
    map_put(&decoder->last_buffers, buffer->thread, (uintptr_t)buffer);
}

static void finish_run(struct pt_decoder *decoder, struct buffer_state *buffer)
{
    struct piece_job *job = buffer->oldest;
    if (++job->passed < job->moves.run_ends.count)
        return;

    if (job->moves.ends_trace) {
        buffer->has_stopped = true;
        decoder->stop_time = MIN(decoder->stop_time, vector_last(&job->moves.list)->time);
    }
    buffer->oldest = job->next;
    vector_push(&decoder->spare, job);
}

static bool take_run(struct pt_decoder *decoder, struct flow_run run)
{
    const struct pt_trace *trace = decoder->trace;
    const struct pt_thread *thread = &trace->machine.threads.items[run.thread];
    uint32_t *track = vector_reach(&decoder->tracks, run.thread);
    if (trace->only_name && (!thread->name || strcmp(thread->name, trace->only_name) != 0))
        return true;
    if (!*track && run.count == 1 && run.moves->kind == FLOW_MOVE_THREAD)
        return true;

    if (!*track)
        *track = 1 + catalog_add_track(trace->catalog, (struct track){trace->type},
                                       &(struct thread){thread->pid, thread->tid, thread->name});
    run.process = thread->process;
    run.track = *track - 1;
    return call_stacks_take(decoder->stacks, &run, decoder->sink, decoder->error);
}

/* Passes on the moves of one thread, up to where it may have gone to another processor. */
static bool pass_run(struct pt_decoder *decoder, struct buffer_state *buffer, uint64_t watermark)
{
    struct piece_job *job = buffer->oldest;
    const struct flow_move *first = start_of_run(job, job->passed);
    const struct flow_move *last = start_of_run(job, job->passed + 1) - 1;
    struct flow_move loss = {.time = first->time, .kind = FLOW_MOVE_LOSS, .detail = PT_GAP_LOSS};
    struct flow_run run = {.watermark = MIN(watermark, first->time), &loss, 1};

    if (!job->passed && job->piece.follows_loss) {
        run.thread = buffer->thread == NO_THREAD ? (uint32_t)first->value : buffer->thread;
        if (!take_run(decoder, run))
            return false;
    }

    /* A change of thread ends the run of the one before, whose instructions it counts. */
    if (job->passed) {
        run = (struct flow_run){buffer->thread, .was_away = buffer->was_away, watermark, first,
                                (size_t)(last + 1 - first)};
        buffer->was_away = false;
        if (!decoder->has_time && first->kind != FLOW_MOVE_THREAD)
            note_untimed_run(decoder, buffer);
        if (!take_run(decoder, run))
            return false;
    }
    if (last->kind == FLOW_MOVE_THREAD && last->value != buffer->thread) {
        buffer->thread = (uint32_t)last->value;
        buffer->was_away = true;
    }
    return true;
}

/* Merges the buffers by time, as far as is safe. */
static bool pass_decoded(struct pt_decoder *decoder)
{
    for (;;) {
        struct buffer_state *earliest = NULL;
        uint64_t watermark = UINT64_MAX;

        vector_each(buffer, &decoder->buffers) {
            if (!buffer->oldest)
                continue;
            bool is_earlier = !earliest || next_time(buffer) < next_time(earliest);
            if (earliest)
                watermark = MIN(watermark, next_time(is_earlier ? earliest : buffer));
            earliest = is_earlier ? buffer : earliest;
        }

        /* If a later piece has been decoded, this one is due, whatever a damaged clock says. */
        if (!earliest || (next_time(earliest) > decoder->limit && !earliest->oldest->next))
            return true;

        earliest->has_stopped |= next_time(earliest) > decoder->stop_time;
        if (!earliest->has_stopped && !pass_run(decoder, earliest, MIN(watermark, decoder->limit)))
            return false;
        finish_run(decoder, earliest);
    }
}

static void plan_round(struct pt_decoder *decoder)
{
    struct buffer_state *buffer = earliest_upcoming(decoder);
    job_list *round = &decoder->next_round;
    double progress = 0;

    decoder->limit = buffer ? buffer->upcoming->time : UINT64_MAX;
    round->count = 0;
    for (size_t size = 0;
         buffer && round->count < (size < ROUND_SIZE ? MOST_PIECES : FEWEST_PIECES);) {
        size += buffer->upcoming->piece.size;
        vector_push(round, buffer->upcoming);
        cut_upcoming(decoder, buffer);
        buffer = earliest_upcoming(decoder);
    }

    vector_each(each, &decoder->buffers) {
        const struct pt_splitter *splitter = &each->splitter;
        const struct pt_buffer *source = splitter->buffer;
        double within = splitter->extent_taken
                            ? (double)splitter->extent_taken /
                                  (double)source->extents.items[splitter->extent].size
                            : 0;
        progress += ((double)splitter->extent + within) / (double)MAX(source->extents.count, 1);
    }
    decoder->stream.progress = progress / (double)decoder->buffers.count;
}

static void work(void *context, size_t index, size_t worker)
{
    struct pt_decoder *decoder = context;
    if (!index) {
        decoder->has_failed = !pass_decoded(decoder);
        plan_round(decoder);
        return;
    }

    struct piece_job *job = decoder->round.items[index - 1];
    pt_flow_decode(&decoder->caches[worker], decoder->trace, job->buffer->splitter.buffer,
                   job->buffer->usual_thread, &job->piece, &job->moves);
}

static bool finish(struct pt_decoder *decoder, struct sink *sink, struct error *error)
{
    struct catalog *catalog = decoder->stream.catalog;
    const struct pt_trace *trace = decoder->trace;
    if (!call_stacks_finish(decoder->stacks, diagnostics_of(catalog), sink, error))
        return false;
    pt_labels_finish(&decoder->labels);

    /* No piece came after these to tell of them. */
    vector_each(buffer, &decoder->buffers)
        pt_trace_note_losses(diagnostics_of(catalog), trace->loss_remedy,
                             buffer->splitter.has_loss && !buffer->has_stopped);

    metadata_set(metadata_of(catalog), METADATA_TRACE, "{bytes:size} in {streams:plain} stream{}",
                 decoder->size, decoder->buffers.count, units_plural(decoder->buffers.count));
    if (decoder->skipped)
        metadata_set(metadata_of(catalog), METADATA_SKIPPED,
                     "{bytes:size} before the first PSB packet, as in a ring that has wrapped",
                     decoder->skipped);
    if (trace->type->unit != UNIT_INSTRUCTIONS && !decoder->has_fine_time)
        diagnostics_warn(diagnostics_of(catalog), "pt-coarse-times",
                         "{}, so times are shared out by instruction between sparse timestamps; "
                         "--unit instructions is exact",
                         decoder->has_unused_time
                             ? "MTC and CYC packets are of no use without the clock's rates (see "
                               "--pt-nominal-ratio and the related options)"
                             : "the trace has no MTC or CYC packets");
    vector_each(switches, &trace->machine.processors) {
        if (!decoder->has_time && switches->count > 1)
            diagnostics_warn(diagnostics_of(catalog), "pt-no-timestamps",
                             "with no timestamps, threads that shared a processor cannot be told "
                             "apart, and are shown as the last of them");
    }
    if (trace->only_name && !catalog->threads.count)
        diagnostics_warn(diagnostics_of(catalog), "pt-thread-absent",
                         "no thread named {name} ran while it was traced", trace->only_name);
    return true;
}

static enum step step_decoder(struct stream *stream, struct sink *sink, struct error *error)
{
    struct pt_decoder *decoder = CONTAINER_OF(stream, struct pt_decoder, stream);
    if (decoder->has_ended)
        return STEP_END;

    job_list decoded_last = decoder->round;
    decoder->round = decoder->next_round;
    decoder->next_round = decoded_last;
    decoder->sink = sink;
    decoder->error = error;
    workers_run(decoder->workers, 1 + decoder->round.count, work, decoder);
    if (decoder->has_failed)
        return STEP_FAILED;

    vector_each(decoded, &decoder->round) {
        struct piece_job *job = *decoded;
        struct buffer_state *buffer = job->buffer;
        *(buffer->oldest ? &buffer->newest->next : &buffer->oldest) = job;
        buffer->newest = job;
        decoder->has_fine_time |= job->moves.has_fine_time;
        decoder->has_unused_time |= job->moves.has_unused_time;
    }
    if (decoder->round.count)
        return STEP_BUSY;

    decoder->has_ended = true;
    return finish(decoder, sink, error) ? STEP_END : STEP_FAILED;
}

static void close_decoder(struct stream *stream)
{
    struct pt_decoder *decoder = CONTAINER_OF(stream, struct pt_decoder, stream);

    workers_free(decoder->workers);
    call_stacks_free(decoder->stacks);
    pt_labels_free(&decoder->labels);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        pt_block_cache_free(&decoder->caches[i]);
    vector_each(job, &decoder->jobs) {
        vector_free(&(*job)->piece.bytes);
        vector_free(&(*job)->moves.list);
        vector_free(&(*job)->moves.run_ends);
        free(*job);
    }
    vector_each(buffer, &decoder->buffers)
        pt_splitter_free(&buffer->splitter);

    vector_free(&decoder->jobs);
    vector_free(&decoder->spare);
    vector_free(&decoder->round);
    vector_free(&decoder->next_round);
    vector_free(&decoder->buffers);
    vector_free(&decoder->tracks);
    map_free(&decoder->last_buffers);
    pt_trace_free(decoder->trace);
    free(decoder);
}

/* A processor that no switch is known of gets a thread of its own, in the likeliest process. */
static uint32_t usual_thread_of(struct pt_trace *trace, const struct pt_buffer *buffer)
{
    struct pt_machine *machine = &trace->machine;
    uint64_t known = map_get(&machine->thread_indexes, buffer->tid);
    if (known)
        return (uint32_t)known - 1;
    if (machine->usual_thread && trace->buffers.count == 1)
        return machine->usual_thread - 1;

    struct pt_thread thread = {.tid = buffer->cpu == PERF_NO_ID ? 0 : buffer->cpu};
    if (machine->usual_thread) {
        thread.pid = machine->threads.items[machine->usual_thread - 1].pid;
        thread.process = machine->threads.items[machine->usual_thread - 1].process;
    } else {
        thread.process = (uint32_t)vector_push(&machine->processes, (pt_history){0});
    }
    if (buffer->cpu != PERF_NO_ID)
        thread.name = text_format("cpu %u", buffer->cpu);
    return (uint32_t)vector_push(&machine->threads, thread);
}

static bool choose_unit(const struct pt_trace *trace, bool has_time, struct error *error)
{
    enum unit best = !has_time                  ? UNIT_INSTRUCTIONS
                     : trace->timing.multiplier ? UNIT_NANOSECONDS
                                                : UNIT_TICKS;
    enum unit unit = trace->unit == UNITS ? best : trace->unit;

    track_type_set_clock(trace->type, unit);
    if (unit == best || unit == UNIT_INSTRUCTIONS || (unit == UNIT_TICKS && has_time))
        return true;

    error_set(error, ERROR_UNSUPPORTED, "%s has no figures in %s", trace->path, unit_name(unit));
    return error_advise(error, "it offers %s%sinstructions", best == UNIT_NANOSECONDS ? "ns, " : "",
                        has_time ? "ticks and " : "");
}

/* With no sideband to give the counter's top bits, any will do that leave room for a wrap. */
static void choose_reference(struct pt_decoder *decoder)
{
    struct pt_timing *timing = &decoder->trace->timing;

    vector_each(buffer, &decoder->buffers) {
        struct piece_job *job = buffer->upcoming;
        if (!job || !job->time)
            continue;

        timing->reference = timing->reference ? timing->reference : PT_TSC_WRAP + job->time;
        job->time = time_at_start(timing, &job->piece);
    }
}

static bool start(struct pt_decoder *decoder, struct error *error)
{
    struct pt_trace *trace = decoder->trace;

    vector_each(buffer, &trace->buffers)
        vector_push(&decoder->buffers,
                    (struct buffer_state){.splitter = {trace, buffer},
                                          .usual_thread = usual_thread_of(trace, buffer),
                                          .thread = NO_THREAD});
    pt_machine_seal(&trace->machine);

    trace->timing.reference = trace->machine.latest_time;
    vector_each(buffer, &decoder->buffers)
        cut_upcoming(decoder, buffer);
    choose_reference(decoder);

    uint64_t origin = UINT64_MAX;
    vector_each(buffer, &decoder->buffers) {
        if (buffer->upcoming && buffer->upcoming->time)
            origin = MIN(origin, buffer->upcoming->time);
    }
    if (!earliest_upcoming(decoder)) {
        error_set(error, ERROR_MALFORMED, "%s holds no trace to decode: it has no PSB packet",
                  trace->path);
        return error_advise(error, "record for longer, with a larger ring, or with wider filters");
    }
    decoder->has_time = origin != UINT64_MAX;
    if (!choose_unit(trace, decoder->has_time, error))
        return false;

    trace->type->capabilities |= trace->wants_blocks ? HAS_BLOCKS : 0;
    trace->type->capabilities |= trace->wants_steps ? HAS_STEPS : 0;
    struct flow_source source = pt_labels_start(&decoder->labels, trace, origin);
    decoder->stacks = call_stacks_create(&source);
    plan_round(decoder);
    return true;
}

struct stream *pt_trace_decode(struct pt_trace *trace, struct error *error)
{
    if (!trace)
        return NULL;

    struct pt_decoder *decoder = memory_new(struct pt_decoder);
    decoder->stream =
        (struct stream){.catalog = trace->catalog, .step = step_decoder, .close = close_decoder};
    decoder->trace = trace;
    decoder->stop_time = UINT64_MAX;
    decoder->workers = workers_create(MIN(workers_processor_count(), MOST_WORKERS));
    for (size_t i = 0; i < MOST_WORKERS; i++)
        decoder->caches[i].machine = &trace->machine;

    if (pt_block_cache_is_available(error) && start(decoder, error))
        return &decoder->stream;
    close_decoder(&decoder->stream);
    return NULL;
}
