#include "decode/calls/unpack.h"

#include "base/units.h"

#define CODE_MASK ((UINT64_C(1) << SONDE_CODE_BITS) - 1)
#define LONGEST_RECORD (SONDE_RECORD_OVERHEAD + SONDE_TEXT_WORDS)

/* The highest position that is taken at its word; a floor must stay above every event. */
#define HIGHEST_POSITION (FLOOR_POSITION - 2 * SONDE_STACK_WINDOW)

/* A record from further in the future than this was not written by a probe. */
#define CLOCK_TOLERANCE SECOND

/*
 * The time of a shorter stall goes to whatever ran as it ended, like one sample, which is right on
 * average. A stall this long is too much to stake on one sample, and goes to nobody.
 */
#define LONGEST_CHARGED_STALL (50 * MILLISECOND)

/* The words come from another core's cache, which can be slower than memory. */
#define PREFETCH_DISTANCE 2048

#define MOST_WAITING_FORKS 4096
#define MOST_OPEN_PHASES 4096

/* A private copy, with its missing fields zero and a NUL after the last. */
struct probe_record {
    unsigned type;
    uint64_t ticks;
    uint64_t time;
    size_t count;
    uint64_t fields[SONDE_TEXT_WORDS + 1];
};

enum start_field {
    START_ID,
    START_STACK_TOP,
    START_FORK_TOKEN,
    START_NAME,
};

void unpack_context_start(struct unpack_context *context)
{
    pthread_mutex_init(&context->lock, NULL);
    context->loss = (struct loss_reason){UNPACK_BUFFER_WAS_FULL};
}

static void free_frame_list(frame_list *frames)
{
    if (frames)
        vector_free(frames);
    free(frames);
}

void unpack_context_free(struct unpack_context *context)
{
    map_each(fork, &context->forks)
        free_frame_list((frame_list *)(uintptr_t)fork->value);
    map_free(&context->forks);
    processes_free(&context->processes);
}

void unpack_note_damage(struct unpack_context *context)
{
    diagnostics_add_gaps(diagnostics_of(context->processes.catalog),
                         MESSAGE("buffer-overwritten", "something overwrote the probes' buffer"),
                         "look for a stray write in the program, with AddressSanitizer for example",
                         1, 0);
}

void unpack_note_stall(struct diagnostics *diagnostics)
{
    diagnostics_add_gaps(diagnostics,
                         MESSAGE("clock-stopped", "the software clock stood still while calls were "
                                                  "made, so they are counted but not timed"),
                         "give the recorder a processor of its own", 1, 0);
}

void unpack_note_loss(struct unpack_context *context, uint64_t events)
{
    diagnostics_add_gaps(diagnostics_of(context->processes.catalog),
                         MESSAGE(context->loss.code, context->loss.cause, context->loss.folder),
                         context->loss.remedy, 1, events);
}

static void emit(struct unpacker *unpacker, unsigned kind, uint32_t id, uint64_t time,
                 struct batcher *output)
{
    unpacker->time = MAX(unpacker->time, time);
    batcher_add(output, kind, id, unpacker->time);
}

/*
 * Takes the time of any pause before `time` away from the current stack. A thread that slept
 * through one wrote nothing about it; but its next event is too late for its window and so comes
 * after a record, which is where this is called.
 */
static void pass_pauses(struct unpacker *unpacker, uint64_t time, struct batcher *output)
{
    const struct process *process = unpacker->process;

    for (; unpacker->next_switch < process->switches.count; unpacker->next_switch++) {
        const struct pause_switch *change = &process->switches.items[unpacker->next_switch];
        if (change->time > time)
            break;

        if (change->time > unpacker->time && (unpacker->in_pause || unpacker->is_blind))
            emit(unpacker, EVENT_SKIP, SKIP_PAUSE, change->time, output);
        else if (change->time > unpacker->time)
            emit(unpacker, EVENT_TICK, 0, change->time, output);
        unpacker->in_pause = change->pauses;
    }

    if (unpacker->in_pause && time > unpacker->time)
        emit(unpacker, EVENT_SKIP, SKIP_PAUSE, time, output);
}

/* If the last event bears the time at which the counter stalled, calls were made in the stall. */
static void pass_stall(struct unpacker *unpacker, uint64_t time, struct batcher *output)
{
    struct unpack_context *context = unpacker->context;
    uint64_t start = unpacker->time;
    if (!unpacker->process->uses_counter || start == unpacker->stall_seen ||
        time < start + SONDE_TICKS_WINDOW)
        return;

    unpacker->stall_seen = start;
    struct process_observer *observer = context->processes.observer;
    uint64_t length = observer->note_calls_at(observer, start);
    if (!length)
        return;

    AUTO_FREE char *text =
        text_format("the clock stalled for %s, and the calls before this are not timed",
                    units_time((double)length).text);
    batcher_add_detailed(output, EVENT_MARK, 0, start, &(struct detail){DETAIL_TEXT, .text = text});
    if (length >= LONGEST_CHARGED_STALL) {
        unpack_note_stall(diagnostics_of(context->processes.catalog));
        emit(unpacker, EVENT_SKIP, SKIP_GAP, MIN(start + length, time), output);
    }
}

/* A counted function's exit may be off already. So its time is its caller's from the switch on. */
static void drop_counted_frames(struct unpacker *unpacker, struct batcher *output)
{
    const struct counted_sites *counted = unpacker->context->counted;

    while (counted && counted_sites_has(counted, frames_top(&unpacker->frames)))
        frames_drop_top(&unpacker->frames, unpacker->time, output);
}

void unpack_run_until(struct unpacker *unpacker, uint64_t time, struct batcher *output)
{
    drop_counted_frames(unpacker, output);
    pass_stall(unpacker, time, output);
    pass_pauses(unpacker, time, output);
    if (time > unpacker->time && unpacker->is_blind)
        emit(unpacker, EVENT_SKIP, SKIP_PAUSE, time, output);
    else if (time > unpacker->time)
        emit(unpacker, EVENT_TICK, 0, time, output);
}

static struct catalog *catalog_of(const struct unpacker *unpacker)
{
    return unpacker->context->processes.catalog;
}

static void set_name(const struct unpacker *unpacker, const uint64_t *words)
{
    AUTO_FREE char *name = text_copy_bytes(words, SONDE_NAME_WORDS * sizeof(*words));

    if (*name)
        catalog_name_thread(catalog_of(unpacker), unpacker->id, name);
}

static frame_list *take_fork(struct unpack_context *context, uint64_t token)
{
    pthread_mutex_lock(&context->lock);
    frame_list *frames = map_get_pointer(&context->forks, token);
    map_remove(&context->forks, token);
    pthread_mutex_unlock(&context->lock);
    return frames;
}

static void offer_fork(const struct unpacker *unpacker, uint64_t token)
{
    struct unpack_context *context = unpacker->context;

    pthread_mutex_lock(&context->lock);
    if (context->forks.count < MOST_WAITING_FORKS && !map_get(&context->forks, token)) {
        frame_list *frames = memory_new(frame_list);
        *frames = frames_copy(&unpacker->frames);
        map_put(&context->forks, token, (uintptr_t)frames);
    }
    pthread_mutex_unlock(&context->lock);
}

static void start_thread(struct unpacker *unpacker, const struct probe_record *record,
                         struct batcher *output)
{
    struct thread thread = {.pid = unpacker->process->pid, .tid = record->fields[START_ID]};

    unpacker->has_started = true;
    unpacker->tid = thread.tid;
    unpacker->time = record->time;
    unpacker->trials.thread_start = record->time;
    unpacker->id = catalog_add_track(catalog_of(unpacker),
                                     (struct track){unpacker->context->processes.type}, &thread);
    output->track = unpacker->id;
    set_name(unpacker, &record->fields[START_NAME]);
    frames_start(&unpacker->frames, record->fields[START_STACK_TOP]);

    frame_list *inherited = take_fork(unpacker->context, record->fields[START_FORK_TOKEN]);
    if (inherited)
        frames_inherit(&unpacker->frames, inherited, record->time, output);
    free_frame_list(inherited);
}

/* Their cost is subtracted from the function that they ran under, as its own probes' is. */
static void report_unseen(struct unpacker *unpacker, uint64_t time, struct batcher *output)
{
    if (unpacker->unseen)
        emit(unpacker, EVENT_TICK, unpacker->unseen, time, output);
    unpacker->unseen = 0;
}

static void warn_of_stack_switch(struct unpacker *unpacker)
{
    if (!unpacker->has_switched_stacks)
        diagnostics_warn(diagnostics_of(catalog_of(unpacker)), "stack-switch-unseen",
                         "calls that seemed to have ended returned later, so the program switches "
                         "stacks without telling the probe, and callers and times are mixed up; "
                         "declare each coroutine's stack with "
                         "sonde_stack(), or give an RTOS's port a thread_identity");
    unpacker->has_switched_stacks = true;
}

/* Returns false if that shows a stack that nobody declared. */
static bool take_leave(struct unpacker *unpacker, const struct probe_move *move,
                       struct batcher *output)
{
    struct counted_sites *counted = unpacker->context->counted;
    struct process *process = unpacker->process;

    unpacker->frames.returned = NO_CALLEE;
    bool is_sound = frames_leave(&unpacker->frames, move, output);
    if (!counted)
        return is_sound;

    bool is_timed =
        move->kind == SONDE_LEAVE
            ? counted_sites_note_exit(counted, process_site_key(process, move->code),
                                      unpacker->frames.returned)
            : !counted_sites_has(
                  counted, processes_resolve(&unpacker->context->processes, process, move->code));
    if (unpacker->frames.returned == NO_CALLEE && !is_timed)
        unpacker->unseen += !move->is_catch_up && unpacker->unseen < UINT32_MAX - 1;
    return is_sound || !is_timed;
}

static void take_enter(struct unpacker *unpacker, const struct probe_move *move, uint32_t function,
                       struct batcher *output)
{
    struct counted_sites *counted = unpacker->context->counted;

    frames_enter(&unpacker->frames, move, function, output);
    if (counted && move->kind == SONDE_ENTER_LOOSE && frames_top_is_inlined(&unpacker->frames))
        __atomic_store_n(&unpacker->context->inlined, 1 + function, __ATOMIC_RELAXED);
    if (counted && counted_sites_has(counted, function))
        counted_sites_note_enter(counted, process_site_key(unpacker->process, move->code),
                                 function);
}

/* The whole trial's time is the probe's own. */
static void take_trial_event(struct unpacker *unpacker, uint64_t time, struct batcher *output)
{
    struct catalog *catalog = catalog_of(unpacker);
    uint32_t before = unpacker->cost;

    unpacker->cost = trials_take_event(&unpacker->trials, time, before);
    if (unpacker->cost != before)
        catalog_set_probe_cost(catalog, unpacker->id, unpacker->cost);
    if (unpacker->trials.events == SONDE_TRIAL_EVENTS && time > unpacker->time)
        emit(unpacker, EVENT_SKIP, SKIP_BOOKKEEPING, time, output);
}

/* The time from the first of a move's values on is the probe's own. */
static void skip_values(struct unpacker *unpacker, const struct probe_move *move,
                        struct batcher *output)
{
    uint64_t since = pending_values_since(&unpacker->values, move);

    if (since < move->time && unpacker->time < move->time) {
        emit(unpacker, EVENT_TICK, 0, since, output);
        emit(unpacker, EVENT_SKIP, SKIP_BOOKKEEPING, move->time, output);
    }
}

static void take_value(struct unpacker *unpacker, const struct probe_record *record)
{
    uint64_t ticks = pending_values_start_ticks(record->ticks, record->fields[SONDE_VALUE_HEAD]);

    pending_values_add(&unpacker->values, record->fields,
                       timebase_time(&unpacker->process->timebase, ticks),
                       diagnostics_of(catalog_of(unpacker)));
}

static void take_move(struct unpacker *unpacker, struct probe_move move, struct batcher *output)
{
    struct process *process = unpacker->process;
    if (!process_has_code(process, move.code)) {
        unpack_note_damage(unpacker->context);
        return;
    }

    if (trials_have_code(&unpacker->trials, move.code)) {
        take_trial_event(unpacker, move.time, output);
        return;
    }

    if (!unpacker->has_cost) {
        /* An exact enter is gcc's or clang's, and only its leave tells which hooks are at work. */
        unpacker->has_cost = move.kind != SONDE_ENTER;
        unpacker->cost = process->costs[(move.kind & SONDE_KIND_IS_LOOSE) != 0];
        if (unpacker->has_cost || unpacker->frames.live.count == 1)
            catalog_set_probe_cost(catalog_of(unpacker), unpacker->id, unpacker->cost);
    }

    drop_counted_frames(unpacker, output);
    if (unpacker->values.count)
        skip_values(unpacker, &move, output);

    bool is_leave = move.kind & SONDE_KIND_IS_LEAVE;
    uint32_t function = is_leave && !unpacker->meets_excluded
                            ? 0
                            : processes_resolve(&unpacker->context->processes, process, move.code);
    bool is_excluded = function == FUNCTION_EXCLUDED;
    unpacker->meets_excluded |= is_excluded;
    unpacker->unseen += is_excluded && !move.is_catch_up;
    if (!is_excluded || unpacker->unseen == UINT32_MAX)
        report_unseen(unpacker, move.time, output);

    size_t before = output->count;
    move.time = MAX(move.time, unpacker->time);
    if (is_leave && !take_leave(unpacker, &move, output) && !is_excluded)
        warn_of_stack_switch(unpacker);
    else if (!is_leave && !is_excluded)
        take_enter(unpacker, &move, function, output);
    if (output->count != before)
        unpacker->time = move.time;
    if (unpacker->values.count)
        pending_values_attach(
            &unpacker->values, &move,
            output->count == before
                ? NULL
                : processes_signature(&unpacker->context->processes, process, move.code),
            output);
    drop_counted_frames(unpacker, output);
}

static void take_wide_move(struct unpacker *unpacker, const struct probe_record *record,
                           struct batcher *output)
{
    bool is_catch_up = record->type == SONDE_RECORD_CATCH_UP;
    struct probe_move move = {
        .kind = record->fields[0] & (SONDE_KIND_IS_LEAVE | SONDE_KIND_IS_LOOSE),
        .code = record->fields[1] ? record->fields[1] : SONDE_CODE_ABSOLUTE,
        .position = MIN(record->fields[2], HIGHEST_POSITION),
        .time = is_catch_up ? unpacker->time : record->time,
        .is_catch_up = is_catch_up,
    };
    take_move(unpacker, move, output);
}

static void take_block_switch(struct unpacker *unpacker, const struct probe_record *record,
                              struct batcher *output)
{
    uint64_t since = timebase_time(&unpacker->process->timebase, record->fields[0]);
    uint64_t delay = record->fields[1];

    unpack_run_until(unpacker, MIN(since, record->time), output);
    pass_stall(unpacker, record->time, output);
    if (delay == SONDE_DELAY_WAITED && record->time > unpacker->time)
        __atomic_add_fetch(&unpacker->context->waited, record->time - unpacker->time,
                           __ATOMIC_RELAXED);

    enum skip_reason reason = delay == SONDE_DELAY_DROPPED  ? SKIP_GAP
                              : delay == SONDE_DELAY_WAITED ? SKIP_WAIT
                                                            : SKIP_BOOKKEEPING;
    emit(unpacker, EVENT_SKIP, reason, record->time, output);
}

static void end_phase(struct unpacker *unpacker, uint64_t time)
{
    if (!unpacker->open_phases.count)
        return;

    struct phase phase = unpacker->open_phases.items[--unpacker->open_phases.count];
    phase.end = MAX(time, phase.start);
    catalog_add_phase(catalog_of(unpacker), &phase);
    free(phase.name);
}

static void close_frames(struct unpacker *unpacker, unsigned kind, struct batcher *output)
{
    report_unseen(unpacker, unpacker->time, output);
    while (unpacker->open_phases.count)
        end_phase(unpacker, unpacker->time);
    frames_end(&unpacker->frames, unpacker->is_blind ? EVENT_POP : kind, unpacker->time, output);
}

/* Their hooks stand as the number of timed ones that would cost as much. */
static void take_counted(struct unpacker *unpacker, uint64_t calls, uint64_t cost_in_ticks)
{
    double cost = (double)timebase_length(&unpacker->process->timebase, cost_in_ticks);
    double timed_cost = unpacker->cost;
    double probes = timed_cost ? 2 * (double)calls * cost / timed_cost + 0.5 : 0;

    unpacker->unseen = (uint32_t)MIN(unpacker->unseen + probes, UINT32_MAX - 1);
}

static void take_counting_record(struct unpacker *unpacker, const struct probe_record *record)
{
    const struct counted_sites *counted = unpacker->context->counted;

    if (!counted)
        unpack_note_damage(unpacker->context);
    else if (record->type == SONDE_RECORD_COUNTED)
        take_counted(unpacker, record->fields[0], record->fields[1]);
    else if (record->type == SONDE_RECORD_STRETCH)
        counts_take_stretch(&unpacker->counts, counted, record->time, record->fields);
    else
        counts_take_totals(&unpacker->counts, counted, record->time, record->fields, record->count);
}

/* An enclave that copies out has switched a function by itself. */
static void take_counter(struct unpacker *unpacker, const uint64_t *fields)
{
    struct unpack_context *context = unpacker->context;
    struct process *process = unpacker->process;
    uint64_t code = fields[0];
    if (!context->probes_sites || fields[1] > SONDE_COUNTER_MASK ||
        (code && !process_has_code(process, code))) {
        unpack_note_damage(context);
        return;
    }

    context->counted = context->probes_sites;
    counted_sites_adopt(context->counted, catalog_of(unpacker), fields[1],
                        code ? processes_resolve(&context->processes, process, code) : NO_CALLEE);
    metadata_set(metadata_of(catalog_of(unpacker)), METADATA_ADAPTIVE,
                 "the enclave only counted a function after {calls} short calls", fields[2]);
}

static void take_record(struct unpacker *unpacker, const struct probe_record *record,
                        struct batcher *output)
{
    const uint64_t *fields = record->fields;
    const char *text = (const char *)fields;
    uint64_t time = MAX(record->time, unpacker->time);

    if (record->type != SONDE_RECORD_SWITCHED) {
        pass_stall(unpacker, time, output);
        pass_pauses(unpacker, time, output);
        time = MAX(time, unpacker->time);
    }

    switch (record->type) {
    case SONDE_RECORD_BASE:
        unpacker->base_ticks = record->ticks;
        unpacker->stack_base = MIN(fields[0], HIGHEST_POSITION);
        break;
    case SONDE_RECORD_WIDE:
    case SONDE_RECORD_CATCH_UP:
        take_wide_move(unpacker, record, output);
        break;
    case SONDE_RECORD_END:
        set_name(unpacker, fields);
        unpack_run_until(unpacker, time, output);
        unpack_end(unpacker, EVENT_UNWIND, output);
        break;
    case SONDE_RECORD_EXITING:
        set_name(unpacker, fields);
        unpack_run_until(unpacker, time, output);
        close_frames(unpacker, EVENT_UNWIND, output);
        unpacker->is_exiting = true;
        break;
    case SONDE_RECORD_SWITCHED:
        take_block_switch(unpacker, record, output);
        break;
    case SONDE_RECORD_PAUSED:
    case SONDE_RECORD_RESUMED:
        unpacker->is_blind = record->type == SONDE_RECORD_PAUSED;
        unpacker->values.count = 0;
        break;
    case SONDE_RECORD_LOST:
        unpack_note_loss(unpacker->context, fields[0]);
        break;
    case SONDE_RECORD_MARK:
        unpacker->time = time;
        batcher_add_detailed(output, EVENT_MARK, 0, time,
                             &(struct detail){DETAIL_TEXT, .text = text});
        break;
    case SONDE_RECORD_PHASE_BEGIN:
        if (unpacker->open_phases.count < MOST_OPEN_PHASES)
            vector_push(&unpacker->open_phases,
                        (struct phase){text_copy(text), unpacker->process->pid, time, time});
        break;
    case SONDE_RECORD_PHASE_END:
        end_phase(unpacker, time);
        break;
    case SONDE_RECORD_STACK:
        frames_declare_stack(&unpacker->frames, fields[0], fields[1], fields[2], unpacker->time,
                             output);
        break;
    case SONDE_RECORD_FORK:
        offer_fork(unpacker, fields[0]);
        break;
    case SONDE_RECORD_TRIAL:
        trials_begin(&unpacker->trials, fields[0], fields[1]);
        break;
    case SONDE_RECORD_TOTALS:
    case SONDE_RECORD_STRETCH:
    case SONDE_RECORD_COUNTED:
        take_counting_record(unpacker, record);
        break;
    case SONDE_RECORD_VALUE:
        take_value(unpacker, record);
        break;
    case SONDE_RECORD_COUNTER:
        take_counter(unpacker, fields);
        break;
    default:
        break;
    }
}

static uint64_t load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

/* Returns the words taken, 0 if the record is not all there yet, or -1 if it is no record. */
static ptrdiff_t unpack_record(struct unpacker *unpacker, uint64_t header, const uint64_t *words,
                               size_t count, struct batcher *output)
{
    size_t length = header >> SONDE_RECORD_LENGTH_SHIFT;
    if (length < SONDE_RECORD_OVERHEAD || length > LONGEST_RECORD)
        return -1;
    if (length > count)
        return 0;

    /* A signal handler that left by longjmp can leave one unfinished. */
    uint64_t trailer = load(&words[length - 1]);
    if (trailer != SONDE_RECORD_TRAILER)
        return trailer ? -1 : (ptrdiff_t)length;

    const struct process *process = unpacker->process;
    struct probe_record record = {.type = (uint32_t)header >> SONDE_RECORD_TYPE_SHIFT};
    record.ticks = load(&words[1]);
    record.time = timebase_time(&process->timebase, record.ticks);
    record.count = length - SONDE_RECORD_OVERHEAD;
    for (size_t i = 0; i < record.count; i++)
        record.fields[i] = load(&words[2 + i]);

    if ((process->shares_clock && record.time > unpacker->context->now + CLOCK_TOLERANCE) ||
        unpacker->has_started == (record.type == SONDE_RECORD_START))
        return -1;

    if (unpacker->has_started)
        take_record(unpacker, &record, output);
    else
        start_thread(unpacker, &record, output);
    return (ptrdiff_t)length;
}

static struct probe_move decode_word(const struct unpacker *unpacker, uint64_t word)
{
    uint64_t ticks = unpacker->base_ticks + (word >> SONDE_TICKS_SHIFT);
    uint64_t offset = (uint16_t)(word >> SONDE_STACK_SHIFT);

    return (struct probe_move){
        .kind = word >> SONDE_KIND_SHIFT & (SONDE_KIND_IS_LEAVE | SONDE_KIND_IS_LOOSE),
        .code = word & CODE_MASK,
        .position = unpacker->stack_base + (offset << SONDE_STACK_ALIGN_BITS),
        .time = timebase_time(&unpacker->process->timebase, ticks),
    };
}

/*
 * The common case, with everything in registers: calls of known functions, and their returns, on
 * the current stack. Returns how many words it took before one that needs more care.
 */
__attribute__((noinline)) static size_t unpack_plain_words(struct unpacker *unpacker,
                                                           const uint64_t *words, size_t count,
                                                           struct batcher *output)
{
    struct frames *frames = &unpacker->frames;
    const struct process process = {.sites = unpacker->process->sites};
    const uint64_t scale = unpacker->process->timebase.scale;
    const uint64_t base_time = timebase_time(&unpacker->process->timebase, unpacker->base_ticks);
    const uint64_t stack_base = unpacker->stack_base;
    const uint64_t window_low = frames->window_low;
    const uint64_t window_size = frames->window_size;

    count = MIN(count, BATCH_CAPACITY - output->count);
    if (frames->live.count + count > MOST_STACK_DEPTH || scale >> SONDE_TICKS_SHIFT)
        return 0;

    vector_reserve(&frames->live, count);
    struct frame *top = vector_last(&frames->live);
    struct event *events = output->events + output->count;
    uint64_t time = unpacker->time;

    size_t i = 0;
    for (; i < count; i++) {
        __builtin_prefetch((const char *)&words[i] + PREFETCH_DISTANCE);
        uint64_t word = load(&words[i]);
        uint64_t code = word & CODE_MASK;
        uint64_t offset = (uint16_t)(word >> SONDE_STACK_SHIFT);
        uint64_t position = stack_base + (offset << SONDE_STACK_ALIGN_BITS);
        bool is_loose = word >> SONDE_KIND_SHIFT & SONDE_KIND_IS_LOOSE;
        if (UNLIKELY(!code || position - window_low >= window_size))
            break;

        struct event event = {.kind = EVENT_LEAVE};
        if (word >> SONDE_KIND_SHIFT & SONDE_KIND_IS_LEAVE) {
            bool is_top = is_loose ? top->code == code &&
                                         position < top[-1].position + (position <= top->position)
                                   : top->position == position;
            if (UNLIKELY(!is_top))
                break;
            top--;
        } else {
            uint64_t site = __atomic_load_n(process_site(&process, code), __ATOMIC_ACQUIRE);
            event = (struct event){.id = (uint32_t)site, .kind = EVENT_ENTER};
            if (UNLIKELY(site >> 32 != code || event.id == FUNCTION_EXCLUDED))
                break;
            if (position >= top->position &&
                UNLIKELY(position > top->position || !is_loose || code == top->code))
                break;
            *++top = (struct frame){position, code, event.id};
        }

        event.time = base_time + ((word >> SONDE_TICKS_SHIFT) * scale >> TIMEBASE_FRACTION_BITS);
        time = MAX(time, event.time);
        event.time = time;
        events[i] = event;
    }

    frames->live.count = (size_t)(top + 1 - frames->live.items);
    output->count += i;
    unpacker->time = time;
    return i;
}

size_t unpack_words(struct unpacker *unpacker, const uint64_t *words, size_t count,
                    struct batcher *output)
{
    size_t done = 0;

    output->track = unpacker->id;
    unpacker->trials.words += count;
    while (done < count && !unpacker->has_ended) {
        yield_hook_run(unpacker->context->yield_hook);
        if (unpacker->has_cost && !unpacker->unseen && !unpacker->frames.interrupted &&
            !unpacker->values.count && !unpacker->context->counted)
            done += unpack_plain_words(unpacker, words + done, count - done, output);
        if (done == count)
            break;

        ptrdiff_t taken = 1;
        uint64_t word = load(&words[done]);
        if ((word & CODE_MASK) && unpacker->has_started)
            take_move(unpacker, decode_word(unpacker, word), output);
        else if (word & CODE_MASK)
            taken = -1;
        else if (word)
            taken = unpack_record(unpacker, word, words + done, count - done, output);

        if (taken == 0)
            return done;
        if (taken < 0) {
            unpack_note_damage(unpacker->context);
            break;
        }
        done += (size_t)taken;
    }
    return count;
}

uint64_t unpack_fork_token(const uint64_t *words, size_t count)
{
    return count > 2 + START_FORK_TOKEN ? load(&words[2 + START_FORK_TOKEN]) : 0;
}

static void note_too_deep(const struct unpacker *unpacker)
{
    if (!unpacker->frames.too_deep)
        return;

    diagnostics_add_gaps(diagnostics_of(unpacker->context->processes.catalog),
                         MESSAGE("depth-limit",
                                 "a stack went past the limit of {limit} frames, and deeper calls "
                                 "count towards the last",
                                 MOST_STACK_DEPTH),
                         "leave the recursive function out, with --exclude-function", 1,
                         2 * unpacker->frames.too_deep);
}

void unpack_end(struct unpacker *unpacker, unsigned kind, struct batcher *output)
{
    /* The clock may have stalled from before its last call until after its end. */
    if (unpacker->process->uses_counter)
        pass_stall(unpacker, unpacker->context->now, output);
    note_too_deep(unpacker);
    if (unpacker->frames.dead && !unpacker->has_cost)
        diagnostics_warn(diagnostics_of(catalog_of(unpacker)), "no-exit-probes",
                         "a thread's calls have no exit probes, so each seems to last until the "
                         "next; link with `sonde cc`, and name the output with -o");
    close_frames(unpacker, kind, output);
    unpacker->has_ended = true;
}

void unpacker_free(struct unpacker *unpacker)
{
    vector_each(phase, &unpacker->open_phases)
        free(phase->name);
    vector_free(&unpacker->open_phases);
    vector_free(&unpacker->values);
    frames_free(&unpacker->frames);
    counts_free(&unpacker->counts);
}
