/*
 * The stream. Work goes in rounds: while one thread passes on the pieces that the last round walked
 * and cuts those of the next, the others walk this round's. Pieces and rounds are the same however
 * many threads there are, and so is the result.
 */
#include "base/units.h"
#include "decode/pt/call_stack.h"
#include "os/workers.h"

/* A round has as many pieces as make this size, within these bounds. */
#define ROUND_SIZE (512 * KIBIBYTE)
#define FEWEST_PIECES 8
#define MOST_PIECES 32

/* More would only wait for the one that passes events on. */
#define MOST_WORKERS 8

#define NO_THREAD UINT32_MAX

struct job {
    struct lane *lane;
    struct pt_piece piece;
    uint64_t time; /* at its start */
    struct pt_moves moves;
    size_t passed; /* runs of those */
    struct job *next;
};

typedef VECTOR(struct job *) job_list;

struct lane {
    struct pt_cutter cutter;
    uint32_t usual_thread;
    struct job *upcoming; /* cut, but not in a round yet; null at the end */
    struct job *oldest;   /* of those that were walked */
    struct job *newest;
    uint32_t thread; /* that it was last running */
    bool was_away;
    bool has_stopped;
};

struct decoder {
    struct stream stream;
    struct pt_trace *trace;
    VECTOR(struct lane) lanes;
    struct workers *workers;
    struct pt_graph graphs[MOST_WORKERS];
    struct pt_stacker *stacker;

    job_list jobs; /* all there are */
    job_list spare;
    job_list round;
    job_list next_round;
    uint64_t limit;     /* nothing that is yet to be walked is earlier */
    uint64_t stop_time; /* when a stop range was entered, or UINT64_MAX */

    uint64_t size;
    uint64_t skipped;
    bool has_time;
    bool has_fine_time;
    bool has_unused_time;
    struct map last_lanes; /* by thread, if there is no time */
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

static void cut_upcoming(struct decoder *decoder, struct lane *lane)
{
    if (!decoder->spare.count) {
        vector_push(&decoder->jobs, memory_new(struct job));
        vector_push(&decoder->spare, *vector_last(&decoder->jobs));
    }

    struct job *job = *vector_last(&decoder->spare);
    bool has_piece = pt_cutter_next(&lane->cutter, &job->piece);
    decoder->skipped += job->piece.skipped;
    lane->upcoming = has_piece ? job : NULL;
    if (!has_piece)
        return;

    decoder->spare.count--;
    decoder->size += job->piece.size;
    job->lane = lane;
    job->time = time_at_start(&decoder->trace->timing, &job->piece);
    job->passed = 0;
    job->next = NULL;
}

static struct lane *earliest_upcoming(const struct decoder *decoder)
{
    struct lane *earliest = NULL;

    vector_each(lane, &decoder->lanes) {
        if (lane->upcoming && (!earliest || lane->upcoming->time < earliest->upcoming->time))
            earliest = lane;
    }
    return earliest;
}

static const struct pt_move *start_of_run(const struct job *job, size_t run)
{
    return job->moves.list.items + (run ? job->moves.run_ends.items[run - 1] : 0);
}

static uint64_t next_time(const struct lane *lane)
{
    return start_of_run(lane->oldest, lane->oldest->passed)->time;
}

/* Only time can put what a thread did on two processors in order. */
static void note_untimed_run(struct decoder *decoder, const struct lane *lane)
{
    const struct lane *last = map_get_pointer(&decoder->last_lanes, lane->thread);

    if (last && last != lane)
        catalog_add_gaps(decoder->stream.catalog,
                         "a thread moved between processors, and with no timestamps its calls "
                         "cannot be put in order",
                         "record with the TSC, or keep the program to one processor", 1, 0);
    map_put(&decoder->last_lanes, lane->thread, (uintptr_t)lane);
}

static void finish_run(struct decoder *decoder, struct lane *lane)
{
    struct job *job = lane->oldest;
    if (++job->passed < job->moves.run_ends.count)
        return;

    if (job->moves.ends_trace) {
        lane->has_stopped = true;
        decoder->stop_time = MIN(decoder->stop_time, vector_last(&job->moves.list)->time);
    }
    lane->oldest = job->next;
    vector_push(&decoder->spare, job);
}

/* Passes on the moves of one thread, up to where it may have gone to another processor. */
static bool pass_run(struct decoder *decoder, struct lane *lane, uint64_t horizon)
{
    struct job *job = lane->oldest;
    const struct pt_move *first = start_of_run(job, job->passed);
    const struct pt_move *last = start_of_run(job, job->passed + 1) - 1;
    struct pt_move loss = {.time = first->time, .kind = PT_MOVE_GAP, .detail = PT_GAP_LOSS};
    struct pt_run run = {lane->thread, false, MIN(horizon, first->time), &loss, 1};

    if (!job->passed && job->piece.follows_loss) {
        run.thread = lane->thread == NO_THREAD ? (uint32_t)first->value : lane->thread;
        if (!pt_stacker_take(decoder->stacker, &run, decoder->sink, decoder->error))
            return false;
    }

    /* A change of thread ends the run of the one before, whose instructions it counts. */
    if (job->passed) {
        run = (struct pt_run){lane->thread, lane->was_away, horizon, first,
                              (size_t)(last + 1 - first)};
        lane->was_away = false;
        if (!decoder->has_time && first->kind != PT_MOVE_THREAD)
            note_untimed_run(decoder, lane);
        if (!pt_stacker_take(decoder->stacker, &run, decoder->sink, decoder->error))
            return false;
    }
    if (last->kind == PT_MOVE_THREAD && last->value != lane->thread) {
        lane->thread = (uint32_t)last->value;
        lane->was_away = true;
    }
    return true;
}

/* Merges the lanes by time, as far as is safe. */
static bool pass_walked(struct decoder *decoder)
{
    for (;;) {
        struct lane *earliest = NULL;
        uint64_t horizon = UINT64_MAX;

        vector_each(lane, &decoder->lanes) {
            if (!lane->oldest)
                continue;
            bool is_earlier = !earliest || next_time(lane) < next_time(earliest);
            if (earliest)
                horizon = MIN(horizon, next_time(is_earlier ? earliest : lane));
            earliest = is_earlier ? lane : earliest;
        }

        /* If a later piece has been walked, this one is due, whatever a damaged clock says. */
        if (!earliest || (next_time(earliest) > decoder->limit && !earliest->oldest->next))
            return true;

        earliest->has_stopped |= next_time(earliest) > decoder->stop_time;
        if (!earliest->has_stopped && !pass_run(decoder, earliest, MIN(horizon, decoder->limit)))
            return false;
        finish_run(decoder, earliest);
    }
}

static void plan_round(struct decoder *decoder)
{
    struct lane *lane = earliest_upcoming(decoder);
    job_list *round = &decoder->next_round;
    double progress = 0;

    decoder->limit = lane ? lane->upcoming->time : UINT64_MAX;
    round->count = 0;
    for (size_t size = 0;
         lane && round->count < (size < ROUND_SIZE ? MOST_PIECES : FEWEST_PIECES);) {
        size += lane->upcoming->piece.size;
        vector_push(round, lane->upcoming);
        cut_upcoming(decoder, lane);
        lane = earliest_upcoming(decoder);
    }

    vector_each(each, &decoder->lanes) {
        const struct pt_cutter *cutter = &each->cutter;
        const struct pt_lane *source = cutter->lane;
        double within =
            cutter->extent_taken
                ? (double)cutter->extent_taken / (double)source->extents.items[cutter->extent].size
                : 0;
        progress += ((double)cutter->extent + within) / (double)MAX(source->extents.count, 1);
    }
    decoder->stream.progress = progress / (double)decoder->lanes.count;
}

static void work(void *context, size_t index, size_t worker)
{
    struct decoder *decoder = context;
    if (!index) {
        decoder->has_failed = !pass_walked(decoder);
        plan_round(decoder);
        return;
    }

    struct job *job = decoder->round.items[index - 1];
    pt_walk(&decoder->graphs[worker], decoder->trace, job->lane->cutter.lane,
            job->lane->usual_thread, &job->piece, &job->moves);
}

static bool finish(struct decoder *decoder, struct sink *sink, struct error *error)
{
    struct catalog *catalog = decoder->stream.catalog;
    const struct pt_trace *trace = decoder->trace;
    if (!pt_stacker_finish(decoder->stacker, sink, error))
        return false;

    /* No piece came after these to tell of them. */
    vector_each(lane, &decoder->lanes)
        pt_trace_note_losses(catalog, trace->loss_remedy,
                             lane->cutter.has_loss && !lane->has_stopped);

    catalog_set_fact(catalog, "trace", "%s in %zu stream%s", units_size(decoder->size).text,
                     decoder->lanes.count, units_plural(decoder->lanes.count));
    if (decoder->skipped)
        catalog_set_fact(catalog, "skipped", "%s that no PSB led, as in a ring that has wrapped",
                         units_size(decoder->skipped).text);
    if (catalog->unit != UNIT_INSTRUCTIONS && !decoder->has_fine_time)
        catalog_warn(catalog,
                     "%s, so times are shared out by instruction between sparse timestamps; "
                     "--unit instructions is exact",
                     decoder->has_unused_time ? "MTC and CYC packets are of no use without the "
                                                "clock's rates (see --pt-nominal-ratio and its kin)"
                                              : "the trace has no MTC or CYC packets");
    vector_each(switches, &trace->world.processors) {
        if (!decoder->has_time && switches->count > 1)
            catalog_warn(catalog, "with no timestamps, threads that shared a processor cannot be "
                                  "told apart, and are shown as the last of them");
    }
    if (trace->only_name && !catalog->threads.count)
        catalog_warn(catalog, "no thread named %s ran while it was traced", trace->only_name);
    return true;
}

static enum step step_decoder(struct stream *stream, struct sink *sink, struct error *error)
{
    struct decoder *decoder = CONTAINER_OF(stream, struct decoder, stream);
    if (decoder->has_ended)
        return STEP_END;

    job_list walked_last = decoder->round;
    decoder->round = decoder->next_round;
    decoder->next_round = walked_last;
    decoder->sink = sink;
    decoder->error = error;
    workers_run(decoder->workers, 1 + decoder->round.count, work, decoder);
    if (decoder->has_failed)
        return STEP_FAILED;

    vector_each(walked, &decoder->round) {
        struct job *job = *walked;
        struct lane *lane = job->lane;
        *(lane->oldest ? &lane->newest->next : &lane->oldest) = job;
        lane->newest = job;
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
    struct decoder *decoder = CONTAINER_OF(stream, struct decoder, stream);

    workers_free(decoder->workers);
    pt_stacker_free(decoder->stacker);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        pt_graph_free(&decoder->graphs[i]);
    vector_each(job, &decoder->jobs) {
        vector_free(&(*job)->piece.bytes);
        vector_free(&(*job)->moves.list);
        vector_free(&(*job)->moves.run_ends);
        free(*job);
    }
    vector_each(lane, &decoder->lanes)
        pt_cutter_free(&lane->cutter);

    vector_free(&decoder->jobs);
    vector_free(&decoder->spare);
    vector_free(&decoder->round);
    vector_free(&decoder->next_round);
    vector_free(&decoder->lanes);
    map_free(&decoder->last_lanes);
    pt_trace_free(decoder->trace);
    free(decoder);
}

/* A processor that no switch is known of gets a thread of its own, in the likeliest process. */
static uint32_t usual_thread_of(struct pt_trace *trace, const struct pt_lane *lane)
{
    struct pt_world *world = &trace->world;
    uint64_t known = map_get(&world->thread_indexes, lane->tid);
    if (known)
        return (uint32_t)known - 1;
    if (world->usual_thread && trace->lanes.count == 1)
        return world->usual_thread - 1;

    struct pt_thread thread = {.tid = lane->cpu == PERF_NO_ID ? 0 : lane->cpu};
    if (world->usual_thread) {
        thread.pid = world->threads.items[world->usual_thread - 1].pid;
        thread.process = world->threads.items[world->usual_thread - 1].process;
    } else {
        thread.process = (uint32_t)vector_push(&world->processes, (pt_history){0});
    }
    if (lane->cpu != PERF_NO_ID)
        thread.name = text_format("cpu %u", lane->cpu);
    return (uint32_t)vector_push(&world->threads, thread);
}

static bool choose_unit(const struct pt_trace *trace, bool has_time, struct error *error)
{
    enum unit best = !has_time                  ? UNIT_INSTRUCTIONS
                     : trace->timing.multiplier ? UNIT_NANOSECONDS
                                                : UNIT_TICKS;
    enum unit unit = trace->unit == UNITS ? best : trace->unit;

    trace->catalog->unit = unit;
    if (unit == best || unit == UNIT_INSTRUCTIONS || (unit == UNIT_TICKS && has_time))
        return true;

    error_set(error, "%s has no figures in %s", trace->path, unit_name(unit));
    return error_advise(error, "it offers %s%sinstructions", best == UNIT_NANOSECONDS ? "ns, " : "",
                        has_time ? "ticks and " : "");
}

/* With no sideband to give the counter's top bits, any will do that leave room for a wrap. */
static void choose_reference(struct decoder *decoder)
{
    struct pt_timing *timing = &decoder->trace->timing;

    vector_each(lane, &decoder->lanes) {
        struct job *job = lane->upcoming;
        if (!job || !job->time)
            continue;

        timing->reference = timing->reference ? timing->reference : PT_TSC_WRAP + job->time;
        job->time = time_at_start(timing, &job->piece);
    }
}

static bool start(struct decoder *decoder, struct error *error)
{
    struct pt_trace *trace = decoder->trace;

    vector_each(lane, &trace->lanes)
        vector_push(&decoder->lanes, (struct lane){.cutter = {trace, lane},
                                                   .usual_thread = usual_thread_of(trace, lane),
                                                   .thread = NO_THREAD});
    pt_world_seal(&trace->world);

    trace->timing.reference = trace->world.latest_time;
    vector_each(lane, &decoder->lanes)
        cut_upcoming(decoder, lane);
    choose_reference(decoder);

    uint64_t origin = UINT64_MAX;
    vector_each(lane, &decoder->lanes) {
        if (lane->upcoming && lane->upcoming->time)
            origin = MIN(origin, lane->upcoming->time);
    }
    if (!earliest_upcoming(decoder)) {
        error_set(error, "%s holds no trace to decode: it has no PSB packet", trace->path);
        return error_advise(error, "record for longer, with a larger ring, or with wider filters");
    }
    decoder->has_time = origin != UINT64_MAX;
    if (!choose_unit(trace, decoder->has_time, error))
        return false;

    trace->catalog->offers |= trace->wants_blocks ? OFFERS_BLOCKS : 0;
    trace->catalog->offers |= trace->wants_steps ? OFFERS_STEPS : 0;
    decoder->stacker = pt_stacker_create(trace, origin);
    plan_round(decoder);
    return true;
}

struct stream *pt_trace_decode(struct pt_trace *trace, struct error *error)
{
    if (!trace)
        return NULL;

    struct decoder *decoder = memory_new(struct decoder);
    decoder->stream =
        (struct stream){.catalog = trace->catalog, .step = step_decoder, .close = close_decoder};
    decoder->trace = trace;
    decoder->stop_time = UINT64_MAX;
    decoder->workers = workers_create(MIN(workers_processor_count(), MOST_WORKERS));
    for (size_t i = 0; i < MOST_WORKERS; i++)
        decoder->graphs[i].world = &trace->world;

    if (pt_graph_is_available(error) && start(decoder, error))
        return &decoder->stream;
    close_decoder(&decoder->stream);
    return NULL;
}
