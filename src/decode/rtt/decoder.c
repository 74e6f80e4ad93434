#include "decode/rtt/decoder.h"

#include <sonde/firmware.h>

#define SOURCE "rtt"
#define FIRMWARE_PID 1
#define MOST_OPEN_PHASES 256

/* A note takes one trial's time as its own, and writing it lengthens the next. */
#define TRIALS_SPOILED_BY_NOTE 2

struct rtt_note {
    unsigned type;
    uint64_t first;
    uint64_t second;
    const char *text;
};

static struct diagnostics *diagnostics_in(const struct rtt_decoder *decoder)
{
    return diagnostics_of(decoder->setup.catalog);
}

static uint64_t time_of(const struct rtt_decoder *decoder, uint64_t ticks)
{
    uint64_t hertz = decoder->setup.hertz;

    return hertz ? (uint64_t)MIN((unsigned __int128)ticks * SECOND / hertz, INT64_MAX) : ticks;
}

struct rtt_decoder *rtt_decoder_create(const struct rtt_setup *setup)
{
    struct rtt_decoder *decoder = memory_new(struct rtt_decoder);
    struct catalog *catalog = setup->catalog;
    enum unit clock = setup->hertz ? UNIT_NANOSECONDS : setup->clock;
    struct track_type *calls =
        catalog_add_type(catalog, track_type_timed(TRACK_CALLS, SOURCE, clock, HAS_TRACE));

    decoder->setup = *setup;
    decoder->exclusions = exclusions_of_image(setup->image);
    decoder->tasks.catalog = catalog;
    decoder->tasks.work_type = calls;
    decoder->tasks.pid = FIRMWARE_PID;
    if (setup->is_adaptive)
        decoder->counts_type = catalog_add_type(
            catalog, track_type_timed(TRACK_COUNTS, SOURCE, clock, HAS_CALL_COUNTS | HAS_TIMELINE));

    for (size_t i = 0; i < COUNT_OF(decoder->threads); i++)
        decoder->threads[i].track = NO_TRACK;
    decoder->stacks.running = &decoder->threads[SONDE_RTT_NO_TASK];
    decoder->stacks.running->track = catalog_add_track(
        catalog, (struct track){calls}, &(struct thread){FIRMWARE_PID, FIRMWARE_PID, "core"});
    decoder->stacks.is_paused = setup->starts_paused;
    return decoder;
}

void rtt_decoder_free(struct rtt_decoder *decoder)
{
    for (size_t i = 0; i < COUNT_OF(decoder->threads); i++)
        vector_free(&decoder->threads[i].stack.frames);
    vector_each(phase, &decoder->phases)
        free(phase->name);

    vector_free(&decoder->phases);
    vector_free(&decoder->stacks.handlers.frames);
    task_tracks_free(&decoder->tasks);
    exclusions_free(&decoder->exclusions);
    map_free(&decoder->functions);
    free(decoder);
}

void rtt_decoder_begin(struct rtt_decoder *decoder, struct sink *sink)
{
    decoder->tasks.sink = sink;
    batcher_begin(&decoder->stacks.output, sink, decoder->threads[SONDE_RTT_NO_TASK].track, 0);
}

bool rtt_decoder_end(struct rtt_decoder *decoder, struct error *error)
{
    return batcher_finish(&decoder->stacks.output, false, error) &&
           task_tracks_check(&decoder->tasks, error);
}

static uint32_t function_at(struct rtt_decoder *decoder, uint32_t address)
{
    const struct catalog *catalog = decoder->setup.catalog;
    uint64_t known = map_get(&decoder->functions, address);
    if (known)
        return (uint32_t)(known - 1);

    uint32_t offset;
    uint32_t id = symbolizer_locate(decoder->setup.symbolizer, address, &offset);
    const struct function *function = &catalog->functions.items[id];
    if (exclusions_cover(&decoder->exclusions, function->name, function->file))
        id = RTT_HIDDEN;
    map_put(&decoder->functions, address, (uint64_t)id + 1);
    return id;
}

/* Before anything changes but a stack. */
static void advance(struct rtt_decoder *decoder)
{
    rtt_stacks_advance(&decoder->stacks, decoder->time);
    if (decoder->stacks.is_paused)
        task_tracks_skip(&decoder->tasks, SKIP_PAUSE, decoder->states_time, decoder->time);
    decoder->states_time = decoder->time;
}

void rtt_decoder_pause(struct rtt_decoder *decoder, bool is_paused)
{
    advance(decoder);
    decoder->stacks.is_paused = is_paused;
}

static void end_track(struct rtt_decoder *decoder, uint32_t track)
{
    batcher_finish(rtt_stacks_output(&decoder->stacks, track), true, IGNORED_ERROR);
}

static void retire(struct rtt_decoder *decoder, struct rtt_thread *thread)
{
    rtt_stacks_clear(&decoder->stacks, thread);
    if (thread->task)
        task_tracks_delete(&decoder->tasks, thread->task, decoder->time);
    if (thread->counts_track)
        end_track(decoder, thread->counts_track - 1);
    *thread = (struct rtt_thread){.track = NO_TRACK};
}

static void add_task(struct rtt_decoder *decoder, struct rtt_thread *thread,
                     const struct rtt_note *note)
{
    struct task_tracks *tasks = &decoder->tasks;

    retire(decoder, thread);
    if (!tasks->states_type) {
        tasks->states_type =
            task_tracks_add_type(tasks->catalog, SOURCE, tasks->work_type->clock, 0);

        /* A recorder that keeps only a summary has said so of the types that it knew. */
        if (!(tasks->work_type->capabilities & HAS_TIMELINE))
            tasks->states_type->capabilities &= ~(unsigned)HAS_TIMELINE;
    }

    /* Its last owner's deletion may be among the notes that are still to come after a gap. */
    struct tracked_task *former = task_tracks_find(tasks, note->second);
    if (former)
        task_tracks_delete(tasks, former, decoder->time);

    thread->task = task_tracks_reach(tasks, note->second, note->text, decoder->time);
    if (thread->task) {
        thread->track = thread->task->work;
        catalog_set_probe_cost(tasks->catalog, thread->track, decoder->cost);
    }
    if (thread == decoder->stacks.running)
        task_tracks_switch(tasks, thread->task, decoder->time);
}

static void set_state(struct rtt_decoder *decoder, struct tracked_task *task, uint64_t state)
{
    if (task && state == SONDE_TASK_DELETED)
        task_tracks_delete(&decoder->tasks, task, decoder->time);
    else if (task)
        task_tracks_set_state(&decoder->tasks, task,
                              state == SONDE_TASK_READY ? STATE_READY : STATE_BLOCKED,
                              decoder->time);
}

static void switch_to(struct rtt_decoder *decoder, struct rtt_thread *thread)
{
    rtt_stacks_switch(&decoder->stacks, thread, decoder->time);
    task_tracks_switch(&decoder->tasks, thread->task, decoder->time);
    if (thread == &decoder->threads[SONDE_RTT_NO_ROOM])
        diagnostics_add_gaps(diagnostics_in(decoder),
                             MESSAGE("rtt-too-many-tasks", "a task ran for which the probe had no "
                                                           "entry, and was not recorded"),
                             "link with a larger -DSONDE_FIRMWARE_TASKS", 1, 0);
}

static void begin_phase(struct rtt_decoder *decoder, const char *name)
{
    vector_push(&decoder->phases,
                (struct phase){name ? text_copy(name) : NULL, FIRMWARE_PID, decoder->time});
}

static void end_phases(struct rtt_decoder *decoder, uint64_t count)
{
    for (; count && decoder->phases.count; count--) {
        struct phase phase = decoder->phases.items[--decoder->phases.count];

        phase.end = decoder->time;
        if (phase.name)
            catalog_add_phase(decoder->setup.catalog, &phase);
        free(phase.name);
    }
}

static void mend(struct rtt_decoder *decoder, uint64_t stack, uint64_t returned, uint64_t entered)
{
    if (stack == SONDE_RTT_PHASES) {
        end_phases(decoder, returned);
        for (; entered && decoder->phases.count < MOST_OPEN_PHASES; entered--)
            begin_phase(decoder, NULL);
        return;
    }

    uint32_t unknown = entered ? symbolizer_label(decoder->setup.symbolizer, STACK_UNKNOWN) : 0;
    rtt_stacks_mend(&decoder->stacks, stack == SONDE_RTT_HANDLERS ? NULL : &decoder->threads[stack],
                    returned, entered, unknown);
}

static void take_loss(struct rtt_decoder *decoder, uint64_t events)
{
    if (decoder->stacks.is_paused)
        return;

    diagnostics_add_gaps(diagnostics_in(decoder),
                         MESSAGE("rtt-ring-full", "events came faster than the link took them"),
                         "record with --adaptive, exclude busy functions, or link with a larger "
                         "-DSONDE_FIRMWARE_RING or -DSONDE_FIRMWARE_COUNTERS",
                         1, events);
}

void rtt_decoder_take_calls(struct rtt_decoder *decoder, uint32_t address, uint64_t calls)
{
    struct catalog *catalog = decoder->setup.catalog;
    struct rtt_thread *thread = decoder->stacks.running;
    if (!decoder->counts_type || !address || !calls || decoder->stacks.is_paused ||
        thread->track == NO_TRACK)
        return;

    uint32_t function = function_at(decoder, address & ~1U);
    if (function == RTT_HIDDEN)
        return;

    if (!thread->counts_track) {
        struct track track = {decoder->counts_type, catalog->tracks.items[thread->track].thread};
        thread->counts_track = 1 + catalog_add_track(catalog, track, NULL);
    }
    if (!catalog->functions.items[function].is_counted) {
        catalog_mark_counted(catalog, function);
        diagnostics_warn(diagnostics_in(decoder), "rtt-counting-cost",
                         "the cost of counting calls is not subtracted from their callers' time");
    }

    /* They came before this note, and so before any phase that begins or ends at its time. */
    uint64_t time = decoder->time ? decoder->time - 1 : 0;
    struct batcher *output = rtt_stacks_output(&decoder->stacks, thread->counts_track - 1);
    batcher_add(output, EVENT_PUSH, function, time);
    batcher_add_detailed(output, EVENT_SUMMARY, 0, time,
                         &(struct detail){DETAIL_SUMMARY, &calls, 1});
    batcher_add(output, EVENT_POP, 0, time);
}

static bool is_valid(const struct rtt_decoder *decoder, const struct rtt_note *note)
{
    switch (note->type) {
    case SONDE_RTT_RETURNED:
    case SONDE_RTT_ENTERED:
        return note->first <= SONDE_RTT_PHASES;
    case SONDE_RTT_SWITCH:
        return note->first <= SONDE_RTT_NO_ROOM;
    case SONDE_RTT_STATE:
    case SONDE_RTT_TASK:
        return note->first >= SONDE_RTT_FIRST_TASK && note->first < SONDE_RTT_PHASES;
    case SONDE_RTT_COUNTED:
    case SONDE_RTT_CALLS:
        return note->first < SONDE_RTT_MOST_COUNTERS;
    case SONDE_RTT_PHASE_BEGIN:
        return decoder->phases.count < MOST_OPEN_PHASES;
    default:
        return note->type <= SONDE_RTT_TASK;
    }
}

/* `before` is the time of the last record. */
static void take_note(struct rtt_decoder *decoder, const struct rtt_note *note, uint64_t before)
{
    struct rtt_stacks *stacks = &decoder->stacks;

    if (note->type == SONDE_RTT_LOST) {
        rtt_stacks_advance(stacks, before);
        stacks->is_in_gap = true;
        if (note->second && !stacks->is_paused) {
            task_tracks_skip(&decoder->tasks, SKIP_GAP, before, decoder->time);
            decoder->time_of_no_task += decoder->time - before;
        }
    }
    advance(decoder);

    switch (note->type) {
    case SONDE_RTT_START:
        decoder->is_of_other_version = note->first != SONDE_RTT_VERSION;
        decoder->trials_left = SONDE_RTT_TRIALS;
        decoder->trials_timed = 0;
        decoder->trial_ticks = 0;
        break;
    case SONDE_RTT_TIME:
        task_tracks_catch_up(&decoder->tasks, decoder->time);
        break;
    case SONDE_RTT_FULL:
    case SONDE_RTT_RECOVERED:
        stacks->is_in_gap = note->type == SONDE_RTT_FULL;
        break;
    case SONDE_RTT_LOST:
        take_loss(decoder, note->first);
        break;
    case SONDE_RTT_RETURNED:
        mend(decoder, note->first, note->second, 0);
        break;
    case SONDE_RTT_ENTERED:
        mend(decoder, note->first, 0, note->second);
        break;
    case SONDE_RTT_SWITCH:
        switch_to(decoder, &decoder->threads[note->first]);
        break;
    case SONDE_RTT_STATE:
        set_state(decoder, decoder->threads[note->first].task, note->second);
        break;
    case SONDE_RTT_COUNTED:
        decoder->counted[note->first] = (uint32_t)note->second;
        break;
    case SONDE_RTT_CALLS:
        rtt_decoder_take_calls(decoder, decoder->counted[note->first], note->second);
        break;
    case SONDE_RTT_PAUSE:
        stacks->is_paused = note->first;
        break;
    case SONDE_RTT_SNAPSHOT:
        decoder->wants_snapshot = true;
        break;
    case SONDE_RTT_PHASE_END:
        end_phases(decoder, 1);
        break;
    case SONDE_RTT_PHASE_BEGIN:
        begin_phase(decoder, note->text ? note->text : "");
        break;
    case SONDE_RTT_MARK:
        rtt_stacks_mark(stacks, note->text ? note->text : "", decoder->time);
        break;
    default:
        add_task(decoder, &decoder->threads[note->first], note);
    }
}

static void take_trial(struct rtt_decoder *decoder, uint64_t elapsed)
{
    if (decoder->trials_spoiled) {
        decoder->trials_spoiled--;
    } else {
        decoder->trials_timed++;
        decoder->trial_ticks += elapsed;
    }
    if (--decoder->trials_left || !decoder->trials_timed)
        return;

    uint64_t cost = time_of(decoder, decoder->trial_ticks * COST_SCALE) / decoder->trials_timed;
    decoder->cost = (uint32_t)MIN(cost, UINT32_MAX);
    for (size_t i = 0; i < COUNT_OF(decoder->threads); i++) {
        if (decoder->threads[i].track != NO_TRACK)
            catalog_set_probe_cost(decoder->setup.catalog, decoder->threads[i].track,
                                   decoder->cost);
    }
}

static void pass_time(struct rtt_decoder *decoder, uint32_t elapsed)
{
    decoder->ticks += elapsed;
    decoder->time = time_of(decoder, decoder->ticks);
    decoder->events++;
}

static bool read_note(struct rtt_decoder *decoder, struct bytes *records, uint32_t elapsed)
{
    unsigned head = (unsigned)bytes_fixed(records, 1);
    struct rtt_note note = {.type = head >> 2};

    note.first = head & 1 ? bytes_varint(records) : 0;
    note.second = head & 2 ? bytes_varint(records) : 0;
    AUTO_FREE char *text = note.type >= SONDE_RTT_PHASE_BEGIN ? bytes_text(records) : NULL;
    note.text = text;
    if (records->failed || (note.first | note.second) > UINT32_MAX || !is_valid(decoder, &note))
        return false;

    uint64_t before = decoder->time;
    pass_time(decoder, elapsed);
    take_note(decoder, &note, before);
    decoder->trials_spoiled = TRIALS_SPOILED_BY_NOTE;
    return true;
}

static bool read_record(struct rtt_decoder *decoder, struct bytes *records)
{
    uint64_t head = bytes_varint(records);
    uint64_t elapsed = head >> 2;
    unsigned kind = head & 3;

    if (elapsed > UINT32_MAX)
        return false;
    if (kind == SONDE_RTT_NOTE)
        return read_note(decoder, records, (uint32_t)elapsed);

    uint32_t zigzag = kind == SONDE_RTT_LEAVE ? 0 : (uint32_t)bytes_varint(records);
    if (records->failed)
        return false;

    decoder->last_function += zigzag >> 1 ^ -(zigzag & 1);
    pass_time(decoder, (uint32_t)elapsed);
    if (decoder->trials_left)
        take_trial(decoder, elapsed);
    else if (kind == SONDE_RTT_LEAVE)
        rtt_stacks_leave(&decoder->stacks, decoder->time);
    else
        rtt_stacks_enter(&decoder->stacks, function_at(decoder, decoder->last_function << 1),
                         kind == SONDE_RTT_ENTER_IN_HANDLER, decoder->time);
    return true;
}

void rtt_decoder_feed(struct rtt_decoder *decoder, struct bytes records)
{
    decoder->bytes += bytes_left(&records);
    while (bytes_left(&records) && !decoder->is_damaged && !decoder->is_of_other_version)
        decoder->is_damaged = !read_record(decoder, &records);
}

void rtt_decoder_take_last_loss(struct rtt_decoder *decoder, uint32_t events, uint32_t untold)
{
    uint64_t before = decoder->time;

    decoder->ticks += untold >> 1;
    decoder->time = time_of(decoder, decoder->ticks);
    take_note(decoder, &(struct rtt_note){SONDE_RTT_LOST, events, untold & 1}, before);
}

void rtt_decoder_restart(struct rtt_decoder *decoder)
{
    struct rtt_thread *core = &decoder->threads[SONDE_RTT_NO_TASK];

    advance(decoder);
    end_phases(decoder, UINT64_MAX);
    rtt_stacks_mend(&decoder->stacks, NULL, UINT64_MAX, 0, 0);
    rtt_stacks_clear(&decoder->stacks, core);
    switch_to(decoder, core);
    for (size_t i = SONDE_RTT_NO_TASK + 1; i < COUNT_OF(decoder->threads); i++)
        retire(decoder, &decoder->threads[i]);

    decoder->last_function = 0;
    decoder->stacks.is_in_gap = decoder->is_damaged = false;
}

void rtt_decoder_finish(struct rtt_decoder *decoder)
{
    struct rtt_thread *core = &decoder->threads[SONDE_RTT_NO_TASK];

    /* Tasks that are alive end with their states still going on, and not as deleted. */
    advance(decoder);
    task_tracks_catch_up(&decoder->tasks, decoder->time);
    rtt_decoder_restart(decoder);

    end_track(decoder, core->track);
    retire(decoder, core);
    task_tracks_finish(&decoder->tasks, decoder->time);
    task_tracks_warn_of_gaps(&decoder->tasks, decoder->time_of_no_task, decoder->time,
                             "link with a larger -DSONDE_FIRMWARE_RING");
}
