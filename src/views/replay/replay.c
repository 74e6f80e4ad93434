#include "views/replay/replay.h"

#include "analysis/timeline/interleave.h"
#include "base/escape.h"
#include "base/map.h"
#include "views/render/short_names.h"
#include "views/render/values.h"
#include "views/replay/code.h"
#include "views/replay/fold.h"

#include <inttypes.h>

#define ROW_FORMAT "%15s %10s %8s  "
#define STEP_FORMAT "%10s %12s  "
#define NOT_SEEN UINT64_MAX

struct open_call {
    uint32_t function;
    uint64_t start; /* or NOT_SEEN */
    bool is_part;   /* it was jumped into, as the cold part of a function is */
};

struct replay_thread {
    VECTOR(struct open_call) calls;
    uint64_t time;
    uint64_t shown_time; /* at its last line that counted instructions */
    uint64_t shown_instructions;
    bool has_shown_step;
};

struct phase_edge {
    uint64_t time;
    size_t phase;
    bool is_end;
};

struct replay {
    const struct catalog *catalog;
    enum unit clock;
    const struct output *output;
    struct short_names *names;
    size_t figures_width; /* of the columns before the function */
    struct interleaver *interleaver;
    VECTOR(struct replay_thread) states; /* by track */
    VECTOR(struct phase_edge) edges;
    size_t next_edge;
    char *result; /* the latest */

    bool has_steps;
    struct replay_code *code; /* null unless instructions are shown */
    struct folder *folder;    /* null unless repeats are folded */
};

static struct figure figure_moment(uint64_t time, enum unit unit)
{
    struct figure figure;

    if (unit == UNIT_NANOSECONDS)
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64 ".%09" PRIu64, time / SECOND,
                 time % SECOND);
    else
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64, time);
    return figure;
}

static void start_line(const struct replay *replay, uint64_t time, uint64_t duration, uint64_t tid)
{
    enum unit unit = replay->clock;
    char thread[24];

    snprintf(thread, sizeof(thread), "%" PRIu64, tid);
    fprintf(replay->output->file, ROW_FORMAT, figure_moment(time, unit).text,
            duration == NOT_SEEN ? "" : figure_amount((double)duration, unit).text, thread);
}

/* The time and the instructions since the thread's last such line; blanks if there is no detail. */
static void print_step(const struct replay *replay, struct replay_thread *state, uint64_t time,
                       const struct detail *step)
{
    if (!step) {
        fprintf(replay->output->file, STEP_FORMAT, "", "");
        return;
    }

    uint64_t instructions = detail_value(step, STEP_INSTRUCTIONS);
    if (!state->has_shown_step) {
        state->has_shown_step = true;
        state->shown_time = time;
        state->shown_instructions = instructions;
    }
    fprintf(replay->output->file, STEP_FORMAT,
            figure_amount((double)(time - state->shown_time), replay->clock).text,
            units_count(instructions - state->shown_instructions).text);
    state->shown_time = time;
    state->shown_instructions = instructions;
}

/* Lines with the same key are repeats. */
static void end_line(const struct replay *replay, uint64_t key)
{
    fputc('\n', replay->output->file);
    if (replay->folder)
        folder_take(replay->folder, key);
}

static void print_edges_until(struct replay *replay, uint64_t time)
{
    for (; replay->next_edge < replay->edges.count; replay->next_edge++) {
        const struct phase_edge *edge = &replay->edges.items[replay->next_edge];
        const struct phase *phase = &replay->catalog->phases.items[edge->phase];
        if (edge->time > time)
            return;

        start_line(replay, edge->time, edge->is_end ? phase->end - phase->start : NOT_SEEN,
                   phase->pid);
        AUTO_FREE char *text = text_format("== phase %s %s", phase->name ? phase->name : "",
                                           edge->is_end ? "ends" : "begins");
        output_put(replay->output, INK_STRONG, text);
        end_line(replay, map_key_of_text(phase->pid, text));
    }
}

/* A line of one thread. */
struct replay_line {
    uint64_t duration;
    const char *before;
    const char *text;
    const char *after;
    const char *aside; /* or null */
    enum ink ink;
    bool is_function;          /* the text is its name, which may be shortened */
    const struct detail *step; /* or null */
    const char *arguments;     /* or null */
};

/* Whether its pushes and pops only set the stack for a sample or a state. */
static bool sets_stacks(const struct replay *replay, const struct turn *turn)
{
    const struct track_type *type = catalog_type_of(replay->catalog, turn->track);

    return track_type_is_sampled(type) || type->kind == TRACK_STATES;
}

static void print_line(const struct replay *replay, const struct turn *turn,
                       struct replay_line line)
{
    const struct output *output = replay->output;
    struct replay_thread *state = &replay->states.items[turn->track];
    size_t depth = sets_stacks(replay, turn) ? 0 : state->calls.count;

    start_line(replay, turn->event->time, line.duration,
               catalog_thread_of(replay->catalog, turn->track)->tid);
    if (replay->has_steps)
        print_step(replay, state, turn->event->time, line.step);
    size_t taken = replay->figures_width + output_indent(output, depth);

    AUTO_FREE char *name = NULL;
    if (line.is_function && output->width) {
        taken += strlen(line.before) + strlen(line.after) +
                 (line.arguments ? escape_width(line.arguments) : 0) +
                 (line.aside ? 2 + escape_width(line.aside) : 0);
        name = short_names_fit_among(replay->names, replay->catalog, line.text,
                                     output_room(output, taken));
    }
    fputs(line.before, output->file);
    output_put(output, line.ink, name ? name : line.text);
    if (line.arguments)
        output_put(output, line.ink, line.arguments);
    fputs(line.after, output->file);
    if (line.aside) {
        fputs("  ", output->file);
        output_put(output, INK_FAINT, line.aside);
    }

    uint64_t key = (uint64_t)turn->track << 32 | depth;
    const char *parts[] = {line.before, line.text, line.after, line.aside, line.arguments};
    for (size_t i = 0; replay->folder && i < COUNT_OF(parts); i++)
        key = map_key_of_text(key, parts[i]);
    end_line(replay, key);
}

/* Samples rebuild the stack all the time, which is no news. A call is, and so is its end. */
static bool is_news(const struct replay *replay, const struct turn *turn, bool is_call)
{
    return is_call || !sets_stacks(replay, turn);
}

/* "from main+0x1c", for the caller to free; or null. */
static char *call_site_of(const struct replay *replay, const struct detail *step)
{
    uint64_t caller = detail_value(step, STEP_CALLER);
    struct spare_name spare;
    if (!caller || caller > replay->catalog->functions.count)
        return NULL;

    return text_format("from %s+0x%" PRIx64,
                       catalog_function_name(replay->catalog, (uint32_t)caller - 1, &spare),
                       detail_value(step, STEP_CALL_OFFSET));
}

static const char *text_of(const struct detail *detail)
{
    return detail && !detail_as(detail, DETAIL_ARGUMENTS) ? detail->text : NULL;
}

/* What the event that ends a call has to say, or null. */
static const char *result_of(struct replay *replay, const struct detail *detail)
{
    if (!detail_as(detail, DETAIL_RESULT) && !detail_as(detail, DETAIL_RETURNED))
        return text_of(detail);

    text_replace(&replay->result, values_describe_result(detail));
    return replay->result;
}

static void show_push(struct replay *replay, struct replay_thread *state, const struct turn *turn)
{
    const struct event *event = turn->event;
    bool is_call = event->kind == EVENT_ENTER;
    AUTO_FREE char *arguments = values_describe(detail_as(turn->detail, DETAIL_ARGUMENTS));
    struct spare_name spare;
    struct replay_line line = {
        .duration = turn->end ? turn->end->time - event->time : NOT_SEEN,
        .before = "",
        .text = catalog_function_name(replay->catalog, event->id, &spare),
        .is_function = true,
        .arguments = arguments,
        .after = turn->end ? "" : " {",
        .aside = turn->end ? result_of(replay, turn->end_detail) : text_of(turn->detail),
        .step = detail_as(turn->detail, DETAIL_STEP),
    };
    AUTO_FREE char *call_site = call_site_of(replay, line.step);
    bool is_part = call_site && !is_call;

    if (call_site || !is_call)
        line.aside = call_site ? call_site : "already running";

    /* Code with no symbol is given a frame for each block, which its instructions show anyway. */
    if (is_news(replay, turn, is_call) && (line.step || !replay->code))
        print_line(replay, turn, line);
    if (!turn->end)
        vector_push(&state->calls,
                    (struct open_call){event->id, is_call ? event->time : NOT_SEEN, is_part});
}

static void show_pop(struct replay *replay, struct replay_thread *state, const struct turn *turn)
{
    const struct event *event = turn->event;
    struct open_call call = state->calls.items[--state->calls.count];
    bool is_timed = call.start != NOT_SEEN && event->kind != EVENT_POP;
    struct spare_name spare;
    struct replay_line line = {
        .duration = is_timed ? event->time - call.start : NOT_SEEN,
        .before = "} ",
        .text = catalog_function_name(replay->catalog, call.function, &spare),
        .is_function = true,
        .after = "",
        .aside = result_of(replay, turn->detail),
        .step = detail_as(turn->detail, DETAIL_STEP),
    };

    if (event->kind != EVENT_LEAVE && !line.aside && !call.is_part)
        line.aside = event->kind == EVENT_UNWIND ? "did not return" : "end not seen";
    if (is_news(replay, turn, call.start != NOT_SEEN) && (line.step || !replay->code))
        print_line(replay, turn, line);
}

static void show_skip(struct replay *replay, const struct replay_thread *state,
                      const struct turn *turn)
{
    static const char *const texts[SKIP_REASONS] = {
        [SKIP_WAIT] = "waited for the recorder",     [SKIP_PAUSE] = "paused",
        [SKIP_GAP] = "gap: events are missing here", [SKIP_PREEMPTED] = "preempted",
        [SKIP_SWITCHED_OUT] = "switched out",
    };
    const struct event *event = turn->event;
    if (event->id >= SKIP_REASONS || !texts[event->id])
        return;

    struct replay_line line = {
        .duration = state->time ? event->time - state->time : NOT_SEEN,
        .before = "-- ",
        .text = texts[event->id],
        .after = "",
        .ink = event->id == SKIP_GAP ? INK_ALARM : INK_FAINT,
    };
    print_line(replay, turn, line);
}

static void show_sample(struct replay *replay, const struct replay_thread *state,
                        const struct turn *turn)
{
    struct spare_name spare;
    char offset[16] = "";
    if (!state->calls.count)
        return;

    /* Inlined code has no start of its own, so the offset is in the function that holds it. */
    const struct function *functions = replay->catalog->functions.items;
    const struct open_call *top = vector_last(&state->calls);
    const struct open_call *holder = top;
    while (holder > state->calls.items && functions[holder->function].is_inlined)
        holder--;
    if (functions[holder->function].is_inlined || functions[holder->function].module == NO_MODULE)
        holder = top;

    const struct function *function = &functions[holder->function];
    uint32_t start = holder == top ? 0 : (uint32_t)function->address;
    if (turn->event->id != NO_OFFSET && !function->is_inlined)
        snprintf(offset, sizeof(offset), "+0x%" PRIx32, turn->event->id - start);

    AUTO_FREE char *inlined =
        holder == top ? NULL
                      : text_format("in inlined %s",
                                    catalog_function_name(replay->catalog, top->function, &spare));
    const char *name = catalog_function_name(replay->catalog, holder->function, &spare);
    print_line(replay, turn,
               (struct replay_line){NOT_SEEN, "sample in ", name, offset, .aside = inlined,
                                    .is_function = true});
}

/* "woken by holder", for the caller to free; or null. */
static char *ending_of(const struct replay *replay, const struct detail *wait)
{
    uint64_t waker = detail_value(wait, WAIT_WAKER);
    if (detail_value(wait, WAIT_FLAGS) & WAIT_GOES_ON)
        return text_copy("so far");
    if (detail_value(wait, WAIT_FLAGS) & WAIT_PREEMPTED)
        return text_copy("preempted");
    if (detail_value(wait, WAIT_FLAGS) & WAIT_BY_INTERRUPT)
        return text_copy("woken by an interrupt");
    if (!waker)
        return NULL;

    AUTO_FREE char *name = catalog_thread_label(
        replay->catalog, replay->catalog->tracks.items[waker - 1].thread, false);
    return text_format("woken by %s", name);
}

/* Like a skip, it has its line where it ends. */
static void show_state(struct replay *replay, const struct replay_thread *state,
                       const struct turn *turn)
{
    bool has_stack = turn->event->id != STATE_RUNNING && state->calls.count;
    AUTO_FREE char *before =
        text_format("-- %s%s", state_name(turn->event->id), has_stack ? " in " : "");
    AUTO_FREE char *ending = ending_of(replay, detail_as(turn->detail, DETAIL_WAIT));
    struct spare_name spare;
    const char *name =
        has_stack
            ? catalog_function_name(replay->catalog, vector_last(&state->calls)->function, &spare)
            : "";

    print_line(replay, turn,
               (struct replay_line){turn->event->time - state->time, before, name, "", ending,
                                    .is_function = has_stack});
}

static void show_block(struct replay *replay, const struct replay_thread *state,
                       const struct turn *turn)
{
    if (!replay->code || !state->calls.count)
        return;

    const code_line_list *lines =
        replay_code_of(replay->code, vector_last(&state->calls)->function, turn->event->id,
                       detail_value(turn->detail, BLOCK_SIZE));
    vector_each(line, lines) {
        if (!line->is_source || replay_code_moves_to(replay->code, line))
            print_line(replay, turn,
                       (struct replay_line){NOT_SEEN, "", line->text, "",
                                            .ink = line->is_source ? INK_FAINT : INK_PLAIN});
    }
}

static void take_turn(void *context, const struct turn *turn)
{
    struct replay *replay = context;
    struct replay_thread *state = vector_reach(&replay->states, turn->track);
    const struct event *event = turn->event;

    print_edges_until(replay, event->time);
    if (event_pushes(event->kind))
        show_push(replay, state, turn);
    else if (event_pops(event->kind))
        show_pop(replay, state, turn);
    else if (event->kind == EVENT_SKIP)
        show_skip(replay, state, turn);
    else if (event->kind == EVENT_SAMPLE)
        show_sample(replay, state, turn);
    else if (event->kind == EVENT_STATE)
        show_state(replay, state, turn);
    else if (event->kind == EVENT_BLOCK)
        show_block(replay, state, turn);
    else if (event->kind == EVENT_MARK && text_of(turn->detail))
        print_line(replay, turn,
                   (struct replay_line){NOT_SEEN, "# ", turn->detail->text, "", .ink = INK_STRONG});

    state->time = (turn->end ? turn->end : event)->time;
    if (!state->calls.count)
        vector_free(&state->calls);
}

static int compare_edges(const void *left, const void *right)
{
    const struct phase_edge *a = left;
    const struct phase_edge *b = right;

    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->phase != b->phase ? COMPARE(a->phase, b->phase) : COMPARE(a->is_end, b->is_end);
}

struct replay *replay_create(const struct stream *stream, const struct replay_plan *plan,
                             const struct output *output)
{
    const struct catalog *catalog = stream->catalog;
    struct replay *replay = memory_new(struct replay);

    replay->catalog = catalog;
    replay->names = memory_new(struct short_names);
    replay->clock = stream->choice.type->clock;
    replay->has_steps = stream->choice.type->capabilities & HAS_STEPS;
    replay->code = plan->shows_instructions ? replay_code_create(catalog, plan->images) : NULL;
    replay->folder = plan->folds ? folder_create(output) : NULL;
    replay->output = replay->folder ? folder_output(replay->folder) : output;
    replay->interleaver = interleaver_create(take_turn, replay);
    for (size_t i = 0; i < catalog->phases.count; i++) {
        vector_push(&replay->edges, (struct phase_edge){catalog->phases.items[i].start, i, false});
        vector_push(&replay->edges, (struct phase_edge){catalog->phases.items[i].end, i, true});
    }
    vector_sort(&replay->edges, compare_edges);

    enum unit unit = replay->clock;
    char steps[32] = "";
    if (replay->has_steps)
        snprintf(steps, sizeof(steps), STEP_FORMAT, "delta", "instructions");
    replay->figures_width = (size_t)snprintf(NULL, 0, ROW_FORMAT "%s", "", "", "", steps);
    output_line(output, INK_STRONG, ROW_FORMAT "%sfunction",
                unit == UNIT_NANOSECONDS ? "seconds" : unit_name(unit), "duration", "thread",
                steps);
    return replay;
}

struct sink *replay_sink(struct replay *replay)
{
    return interleaver_sink(replay->interleaver);
}

void replay_finish(struct replay *replay)
{
    interleaver_finish(replay->interleaver);
    print_edges_until(replay, UINT64_MAX);
    folder_finish(replay->folder);
    replay_code_free(replay->code);
    short_names_free(replay->names);
    free(replay->names);
    free(replay->result);

    vector_each(state, &replay->states)
        vector_free(&state->calls);
    vector_free(&replay->states);
    vector_free(&replay->edges);
    free(replay);
}
