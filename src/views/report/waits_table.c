#include "analysis/waits/idleness.h"
#include "base/escape.h"
#include "views/render/short_names.h"
#include "views/report/waits.h"

#define SHOWN_FRAMES 4
#define SUMMARY_NAME_WIDTH 40

/* In percent of the waiting that is shown, and of a group's time. */
#define SLIGHTEST_GROUP 1
#define SLIGHTEST_STEP 10

struct wait_printer {
    const struct wait_profile *waits;
    const struct output *output;
    enum unit clock;
    struct short_names names;
};

static struct figure duration_of(const struct wait_printer *printer, uint64_t time)
{
    return printer->clock == UNIT_NANOSECONDS ? units_time((double)time) : units_count(time);
}

static bool is_below(uint64_t part, uint64_t whole, unsigned percent)
{
    return 100 * (double)part < percent * (double)whole;
}

static const char *phrase_of(const struct wait_group *group)
{
    static const char *const phrases[REASONS] = {
        [REASON_UNKNOWN] = "blocked",
        [REASON_PROCESSOR] = "waiting for a processor",
        [REASON_LOCK] = "blocked on a lock",
        [REASON_DISK] = "blocked on a file",
        [REASON_OTHER] = "blocked",
        [REASON_SLEEP] = "asleep",
        [REASON_INPUT] = "waiting for input",
        [REASON_CONDITION] = "waiting on a condition",
        [REASON_SEMAPHORE] = "waiting on a semaphore",
        [REASON_EVENTS] = "waiting for events",
        [REASON_JOIN] = "waiting for another to finish",
    };

    if (group->state == STATE_RUNNING)
        return "running";
    return group->is_preempted ? "preempted" : phrases[group->reason];
}

/* "blocked on a lock (futex 0x4040)". The caller frees this and the next. */
static char *describe_activity(const struct wait_profile *waits, const struct wait_group *group)
{
    const char *syscall = intervals_syscall(&waits->intervals, group->stack);
    AUTO_FREE char *cause = text_copy(group->state == STATE_BLOCKED ? syscall : NULL);

    if (group->futex)
        text_append(&cause, " ", units_address(group->futex).text);
    if (group->file)
        text_append(&cause, " ", group->file);
    return cause ? text_format("%s (%s)", phrase_of(group), cause) : text_copy(phrase_of(group));
}

static char *describe_threads(const struct wait_profile *waits, const struct wait_group *group)
{
    struct spare_name spare;
    const char *name = wait_profile_group_name(waits, group, &spare);

    if (group->thread_count == 1)
        return text_copy(name);
    return text_format("%s (%s threads)", name, units_count(group->thread_count).text);
}

/*
 * Innermost first: the library's function that the program called, and then the program's own. A
 * stack that has none of the program's is given whole. `own` gets the index of the first of those.
 */
static id_list telling_frames(const struct wait_profile *waits, uint32_t stack, size_t *own)
{
    AUTO_FREE id_list all = wait_profile_stack(waits, stack);
    const struct catalog *catalog = waits->catalog;
    id_list frames = {0};

    all.count -= intervals_syscall(&waits->intervals, stack) && all.count;
    size_t end = all.count;
    while (end && idleness_is_plumbing(catalog, all.items[end - 1]))
        end--;

    if (end && end < all.count && catalog->functions.items[all.items[end]].name)
        vector_push(&frames, all.items[end]);
    *own = frames.count;
    for (size_t i = end ? end : all.count; i-- > 0;) {
        if (!end || !idleness_is_plumbing(catalog, all.items[i]))
            vector_push(&frames, all.items[i]);
    }
    return frames;
}

static void print_stack(struct wait_printer *printer, size_t indent, uint32_t stack)
{
    const struct catalog *catalog = printer->waits->catalog;
    size_t own;
    AUTO_FREE id_list frames = telling_frames(printer->waits, stack, &own);
    AUTO_FREE char *line = NULL;
    size_t room = output_room(printer->output, indent + strlen("at  < ..."));
    if (!frames.count || intervals_lack_stack(&printer->waits->intervals, stack))
        return;

    size_t shown = 0;
    for (; shown < MIN(frames.count, SHOWN_FRAMES); shown++) {
        const char *whole =
            catalog_function_name(catalog, frames.items[shown], &(struct spare_name){0});
        AUTO_FREE char *name = short_names_fit_among(&printer->names, catalog, whole, room / 2);

        if (room && shown > own && escape_width(line) + strlen(" < ") + escape_width(name) > room)
            break;
        text_append(&line, " < ", name);
    }
    output_line(printer->output, INK_FAINT, "%*sat %s%s", (int)indent, "", line,
                shown < frames.count ? " < ..." : "");
}

static void print_waker(struct wait_printer *printer, size_t indent, const struct wait_group *group)
{
    struct spare_name spare;
    if (!group->waker_time || (group->waker.is_interrupt && group->reason == REASON_SLEEP))
        return;

    const char *name =
        group->waker_pattern ? group->waker_pattern
        : group->waker.thread
            ? wait_profile_thread_name(printer->waits, group->waker.thread - 1, &spare)
            : "an interrupt";
    AUTO_FREE char *share =
        is_below(group->waker_time, group->totals.time, 100 - SLIGHTEST_STEP)
            ? text_format(", for %s of the time",
                          figure_share(group->waker_time, group->totals.time).text)
            : text_copy("");
    output_line(printer->output, INK_PLAIN, "%*swoken by %s%s", (int)indent, "", name, share);
    print_stack(printer, indent + 2, group->waker.stack);
}

static void print_steps(struct wait_printer *printer, size_t indent, uint32_t id)
{
    const struct wait_profile *waits = printer->waits;
    uint64_t whole = waits->groups.items[id].totals.time;
    AUTO_FREE chain_step_list steps = chains_steps(&waits->chains, id);

    vector_each(step, &steps) {
        const struct wait_group *group = &waits->groups.items[step->group];
        size_t own_indent = indent + 2 * (size_t)(step->depth - 1);
        if (is_below(step->time, whole, SLIGHTEST_STEP))
            continue;

        AUTO_FREE char *activity = describe_activity(waits, group);
        fprintf(printer->output->file, "%*s", (int)own_indent, "");
        output_line(printer->output, INK_PLAIN, "%.0f%% while %s was %s",
                    100 * (double)step->time / (double)whole,
                    wait_profile_group_name(waits, group, &(struct spare_name){0}), activity);
        print_stack(printer, own_indent + 2, group->stack);
    }
}

static void print_group(struct wait_printer *printer, uint32_t id, uint64_t total)
{
    const size_t indent = 12;
    const struct output *output = printer->output;
    const struct wait_group *group = &printer->waits->groups.items[id];
    AUTO_FREE char *threads = describe_threads(printer->waits, group);
    AUTO_FREE char *activity = describe_activity(printer->waits, group);
    AUTO_FREE char *title = text_format("%s %s", threads, activity);
    const struct wait_totals *totals = &group->totals;

    fprintf(output->file, "\n%9s   ", duration_of(printer, totals->time).text);
    output_put(output, INK_STRONG, title);
    output_line(output, INK_FAINT, "%s", group->is_idle ? "  idle" : "");
    fprintf(output->file, "%9s   %s wait%s", figure_share(totals->time, total).text,
            units_count(totals->count).text, units_plural(totals->count));
    if (totals->count > 1)
        fprintf(output->file, ", the longest %s", duration_of(printer, totals->longest).text);
    if (totals->unfinished)
        fprintf(output->file, "; %s had not ended", units_count(totals->unfinished).text);
    fputc('\n', output->file);

    print_stack(printer, indent + 2, group->stack);
    print_waker(printer, indent, group);
    print_steps(printer, indent, id);
}

static void print_heading(const struct waits_view *view, const struct output *output)
{
    const struct wait_profile *waits = view->waits;
    uint64_t states[STATES] = {0};
    uint64_t unknown = 0;
    uint64_t idle = 0;
    size_t idlers = 0;

    vector_each(times, &waits->threads) {
        for (size_t state = 0; state < STATES; state++)
            states[state] += times->states[state];
        unknown += times->unknown;
        idle += times->idle;
        idlers += times->idle != 0;
    }

    fprintf(output->file, "%s thread%s: %s running, %s ready, %s blocked",
            units_count(waits->threads.count).text, units_plural(waits->threads.count),
            units_time((double)states[STATE_RUNNING]).text,
            units_time((double)states[STATE_READY]).text,
            units_time((double)states[STATE_BLOCKED]).text);
    if (unknown)
        fprintf(output->file, ", %s not known", units_time((double)unknown).text);
    if (!diagnostics_is_complete(diagnostics_of(waits->catalog)))
        output_put(output, INK_ALARM, " (incomplete)");
    fputc('\n', output->file);

    if (idle && !view->shows_idle)
        output_line(output, INK_FAINT, "Left aside: %s in which %s thread%s idle; --all shows it.",
                    units_time((double)idle).text, units_count(idlers).text,
                    idlers == 1 ? " was" : "s were");
}

static void print_unknowns(const struct waits_view *view, const struct output *output)
{
    uint64_t blocked = 0;
    uint64_t stackless = 0;

    vector_each(group, &view->waits->groups) {
        blocked += group->state == STATE_BLOCKED ? group->totals.time : 0;
        stackless += group->reason == REASON_UNKNOWN ? group->totals.time : 0;
    }

    if (stackless && !is_below(stackless, blocked, SLIGHTEST_GROUP))
        output_line(output, INK_FAINT, "%s of the blocked time has no stack, and may be idle.",
                    figure_share(stackless, blocked).text);
    if (!(view->choice->type->capabilities & HAS_WAKERS)) {
        output_line(output, INK_FAINT,
                    "Wakers are not known, and blocked time lasts until a thread runs again.");
        output_line(output, INK_FAINT,
                    "Recording as root adds each wait's stack and waker, and follows chains.");
    }
}

/* No stack tells why a task is blocked, and most tasks are so most of the time. */
static bool is_left_aside(const struct waits_view *view, const struct wait_group *group)
{
    bool is_of_task = view->choice->type->capabilities & HAS_TASKS;

    return !view->shows_idle && (group->is_idle || (is_of_task && group->state == STATE_BLOCKED));
}

void waits_print(const struct waits_view *view, const struct output *output)
{
    const struct wait_profile *waits = view->waits;
    struct wait_printer printer = {waits, output, view->choice->type->clock};
    unsigned capabilities = view->choice->type->capabilities;
    uint64_t total = 0;
    uint64_t rest = 0;
    size_t shown = 0;
    size_t more = 0;

    if (capabilities & HAS_TASKS) {
        waits_print_tasks(view, output);
    } else {
        print_heading(view, output);
        print_unknowns(view, output);
    }
    if (capabilities & (HAS_ONLY_RUNNING | HAS_SAMPLED_STATES))
        return;

    vector_each(group, &waits->groups)
        total += is_left_aside(view, group) ? 0 : group->totals.time;

    vector_each(id, &waits->ranking) {
        const struct wait_group *group = &waits->groups.items[*id];
        if (is_left_aside(view, group))
            continue;

        if ((view->limit && shown == view->limit) ||
            (view->omits_slight && shown && is_below(group->totals.time, total, SLIGHTEST_GROUP))) {
            rest += group->totals.time;
            more++;
        } else {
            print_group(&printer, *id, total);
            shown++;
        }
    }

    if (more || !shown)
        fputc('\n', output->file);
    if (more)
        output_line(output, INK_FAINT, "and %s more, with %s; --limit 0 shows all",
                    units_count(more).text, figure_share(rest, total).text);
    if (!shown)
        output_line(output, INK_PLAIN, "No thread was held up.");
    short_names_free(&printer.names);
}

/* "blocked on a lock in flush", for the caller to free. */
static char *describe_briefly(const struct wait_profile *waits, const struct wait_group *group)
{
    size_t own;
    AUTO_FREE id_list frames = telling_frames(waits, group->stack, &own);
    if (own >= frames.count || intervals_lack_stack(&waits->intervals, group->stack))
        return describe_activity(waits, group);

    struct short_names names = {0};
    AUTO_FREE char *name = short_names_fit_among(
        &names, waits->catalog,
        catalog_function_name(waits->catalog, frames.items[own], &(struct spare_name){0}),
        SUMMARY_NAME_WIDTH);
    short_names_free(&names);
    return text_format("%s in %s", phrase_of(group), name);
}

char *waits_describe(const struct wait_profile *waits, const struct wait_group *group)
{
    AUTO_FREE char *threads = describe_threads(waits, group);
    AUTO_FREE char *activity = describe_briefly(waits, group);
    AUTO_FREE chain_step_list steps =
        chains_steps(&waits->chains, (uint32_t)(group - waits->groups.items));
    char *text =
        text_format("%s %s for %s", threads, activity, units_time((double)group->totals.time).text);

    if (group->reason == REASON_UNKNOWN)
        text_append(&text, ", ", "with no stack, and may have been idle");

    size_t depth = 0;
    while (depth < steps.count && steps.items[depth].depth == depth + 1 &&
           !is_below(steps.items[depth].time, group->totals.time, 50))
        depth++;
    if (depth) {
        const struct wait_group *last = &waits->groups.items[steps.items[depth - 1].group];
        AUTO_FREE char *cause = describe_briefly(waits, last);

        text_replace(&text,
                     text_format("%s, while %s was %s", text,
                                 wait_profile_group_name(waits, last, &(struct spare_name){0}),
                                 cause));
    }
    return text;
}
