#include "analysis/waits/wait_profile.h"

#include "analysis/waits/idleness.h"
#include "symbols/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* At one stack. A program may have a lock in each of millions of objects. */
#define MOST_OBJECTS_APART 8

/* What a wait's group goes by, besides its state. */
#define GROUPING_FLAGS (WAIT_PREEMPTED | WAIT_UNINTERRUPTIBLE)

struct wait_thread {
    uint32_t family; /* 1 + its index, or 0 */
    uint32_t times;  /* 1 + its place in `threads`; 0 if it has none */
    bool is_judged;
};

/* The groups that differ only in their futex or file. */
struct wait_place {
    uint32_t groups[MOST_OBJECTS_APART + 1];
    uint32_t count;
};

struct wait_reader {
    VECTOR(struct wait_thread) threads;
    struct string_map families; /* to 1 + an index */
    struct map numbers;         /* from a pair to a number that stands for it in a longer key */
    struct map places_by_key;
    VECTOR(struct wait_place) places;
    struct map rows_by_key;
    struct map members; /* a set of pairs of a group and a thread */
    struct map rivals;  /* a set of pairs of a semaphore's number and a thread that waited for it */
    VECTOR(bool) is_in_focus; /* by group */
};

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static uint32_t number_of(struct wait_reader *reader, uint32_t first, uint32_t second)
{
    if (!map_get(&reader->numbers, pair(first, second)))
        map_put(&reader->numbers, pair(first, second), reader->numbers.count + 1);
    return (uint32_t)map_get(&reader->numbers, pair(first, second));
}

const char *wait_profile_thread_name(const struct wait_profile *waits, uint32_t thread,
                                     struct spare_name *spare)
{
    const struct thread *entry = &waits->catalog->threads.items[thread];

    snprintf(spare->text, sizeof(spare->text), "%" PRIu64, entry->tid);
    return entry->name ? entry->name : spare->text;
}

const char *wait_profile_group_name(const struct wait_profile *waits,
                                    const struct wait_group *group, struct spare_name *spare)
{
    return group->has_several_names ? waits->families.items[group->family].pattern
                                    : wait_profile_thread_name(waits, group->first_thread, spare);
}

static char *pattern_of(const char *name)
{
    char *pattern = text_copy(name);
    char *to = pattern;

    for (const char *from = name; *from; from++) {
        if (!isdigit((unsigned char)*from))
            *to++ = *from;
        else if (!isdigit((unsigned char)from[1]))
            *to++ = '*';
    }
    *to = '\0';
    return pattern;
}

static uint32_t family_of(struct wait_profile *waits, uint32_t thread)
{
    struct wait_thread *known = vector_reach(&waits->reader->threads, thread);
    if (known->family)
        return known->family - 1;

    const struct thread *entry = &waits->catalog->threads.items[thread];
    AUTO_FREE char *pattern =
        pattern_of(wait_profile_thread_name(waits, thread, &(struct spare_name){0}));
    bool is_main = entry->tid == entry->pid;
    uint64_t *family = string_map_at_format(&waits->reader->families, "%d %s", is_main, pattern);

    if (!*family)
        *family =
            1 + vector_push(&waits->families, (struct thread_family){text_copy(pattern), is_main});
    known->family = (uint32_t)*family;
    return known->family - 1;
}

/* Null if the thread is not selected. */
static struct thread_times *times_of(struct wait_profile *waits, uint32_t thread)
{
    struct wait_thread *known = vector_reach(&waits->reader->threads, thread);
    const struct thread *entry = &waits->catalog->threads.items[thread];
    const text_list *patterns = waits->selection.threads;

    if (!known->is_judged) {
        struct spare_name id;

        snprintf(id.text, sizeof(id.text), "%" PRIu64, entry->tid);
        if (!patterns || !patterns->count || text_list_has(patterns, id.text) ||
            (entry->name && name_matches_any(patterns, entry->name)))
            known->times =
                1 + (uint32_t)vector_push(&waits->threads, (struct thread_times){thread});
        known->is_judged = true;
    }
    return known->times ? &waits->threads.items[known->times - 1] : NULL;
}

static bool is_in_focus(const struct wait_profile *waits, uint32_t stack)
{
    const struct wait_frame *frames = waits->intervals.frames.items;
    const text_list *focus = waits->selection.focus;
    bool is_found = !focus || !focus->count;

    for (; stack && !is_found; stack = frames[stack].caller)
        is_found =
            name_matches_any(focus, catalog_function_name(waits->catalog, frames[stack].function,
                                                          &(struct spare_name){0}));
    return is_found;
}

static uint32_t reach_in_place(struct wait_profile *waits, struct wait_place *place,
                               struct wait_group wanted)
{
    for (size_t i = 0; i < place->count; i++) {
        const struct wait_group *group = &waits->groups.items[place->groups[i]];
        if (group->futex == wanted.futex && group->file == wanted.file)
            return place->groups[i];
    }

    /* The last stands for all that found no room. */
    if (place->count > MOST_OBJECTS_APART)
        return place->groups[MOST_OBJECTS_APART];
    wanted.reason = idleness_reason(waits, &wanted);
    if (place->count == MOST_OBJECTS_APART) {
        wanted.futex = 0;
        wanted.file = NULL;
    }

    vector_push(&waits->reader->is_in_focus, is_in_focus(waits, wanted.stack));
    place->groups[place->count] = (uint32_t)vector_push(&waits->groups, wanted);
    return place->groups[place->count++];
}

static void add_member(struct wait_profile *waits, uint32_t id, uint32_t thread)
{
    struct wait_group *group = &waits->groups.items[id];
    if (map_get(&waits->reader->members, pair(id, thread)))
        return;

    map_put(&waits->reader->members, pair(id, thread), 1);
    if (!group->thread_count++)
        group->first_thread = thread;
    group->has_several_names |=
        strcmp(wait_profile_thread_name(waits, thread, &(struct spare_name){0}),
               wait_profile_thread_name(waits, group->first_thread, &(struct spare_name){0})) != 0;
}

static uint32_t group_of(struct wait_profile *waits, const struct state_interval *interval)
{
    struct wait_reader *reader = waits->reader;
    uint32_t thread = waits->catalog->tracks.items[interval->track].thread;
    uint32_t family = family_of(waits, thread);
    unsigned flags = interval->flags & GROUPING_FLAGS;
    bool is_blocked = interval->state == STATE_BLOCKED;

    uint64_t key = pair(family << 8 | flags << 2 | interval->state, interval->stack);
    size_t place = map_index(&reader->places_by_key, key, &reader->places, (struct wait_place){0});
    uint32_t group = reach_in_place(
        waits, &reader->places.items[place],
        (struct wait_group){
            .state = (enum thread_activity)interval->state,
            .family = family,
            .stack = interval->stack,
            .futex = is_blocked ? interval->futex : 0,
            .file = is_blocked ? intervals_file(&waits->intervals, interval->file) : NULL,
            .is_uninterruptible = flags & WAIT_UNINTERRUPTIBLE,
            .is_preempted = flags & WAIT_PREEMPTED,
        });

    add_member(waits, group, thread);
    return group;
}

static void add_to_totals(struct wait_totals *totals, const struct state_interval *wait)
{
    totals->time += wait->end - wait->start;
    totals->count++;
    totals->longest = MAX(totals->longest, wait->end - wait->start);
    totals->unfinished += wait->flags & WAIT_GOES_ON;
}

static void count_wait(struct wait_profile *waits, uint32_t group,
                       const struct state_interval *wait)
{
    struct wait_reader *reader = waits->reader;
    const struct track *tracks = waits->catalog->tracks.items;
    struct wait_row row = {group,
                           tracks[wait->track].thread,
                           {wait->flags & WAIT_BY_INTERRUPT, .stack = wait->waker_stack}};

    if (wait->waker && !row.waker.is_interrupt)
        row.waker.thread = 1 + tracks[wait->waker - 1].thread;

    uint64_t key =
        pair(number_of(reader, group, row.thread),
             number_of(reader, row.waker.thread << 1 | row.waker.is_interrupt, row.waker.stack));
    size_t index = map_index(&reader->rows_by_key, key, &waits->rows, row);
    add_to_totals(&waits->rows.items[index].totals, wait);
    add_to_totals(&waits->groups.items[group].totals, wait);
}

static void note_rivalry(struct wait_profile *waits, struct wait_group *group,
                         const struct state_interval *wait)
{
    struct wait_reader *reader = waits->reader;
    const struct track *tracks = waits->catalog->tracks.items;
    uint32_t semaphore = number_of(reader, (uint32_t)(group->futex >> 32), (uint32_t)group->futex);

    if (wait->waker && map_get(&reader->rivals, pair(semaphore, tracks[wait->waker - 1].thread)))
        group->rival_time += wait->end - wait->start;
    map_put(&reader->rivals, pair(semaphore, tracks[wait->track].thread), 1);
}

static void take_interval(void *context, const struct state_interval *interval)
{
    struct wait_profile *waits = context;
    struct thread_times *times =
        times_of(waits, waits->catalog->tracks.items[interval->track].thread);
    uint64_t length = interval->end - interval->start;

    if (interval->state >= STATES) {
        if (times && interval->state == INTERVAL_UNKNOWN)
            times->unknown += length;
        chains_skip(&waits->chains, interval->track, interval->end);
        if (interval->state == INTERVAL_END)
            chains_end_track(&waits->chains, interval->track);
        return;
    }

    uint32_t group = group_of(waits, interval);
    struct chain_interval link = {interval->track, group, interval->start, interval->end};
    waits->groups.items[group].whole_time += length;
    if (times)
        times->states[interval->state] += length;
    if (waits->groups.items[group].reason == REASON_SEMAPHORE && waits->groups.items[group].futex)
        note_rivalry(waits, &waits->groups.items[group], interval);

    link.is_selected = times && interval->state != STATE_RUNNING &&
                       waits->reader->is_in_focus.items[group] &&
                       length >= waits->selection.min_time;
    if (link.is_selected)
        count_wait(waits, group, interval);

    if (interval->state == STATE_BLOCKED && interval->waker &&
        !(interval->flags & WAIT_BY_INTERRUPT)) {
        link.waker = interval->waker;
        link.waker_running = group_of(
            waits, &(struct state_interval){.track = interval->waker - 1, .state = STATE_RUNNING});
    }
    chains_add(&waits->chains, &link);
}

static bool share_lock(const void *context, uint32_t group, uint32_t other)
{
    const struct wait_profile *waits = context;
    const struct wait_group *a = &waits->groups.items[group];
    const struct wait_group *b = &waits->groups.items[other];

    if (a->reason == REASON_SEMAPHORE)
        return a->futex && a->futex == b->futex;
    return a->reason == REASON_LOCK && b->reason == REASON_LOCK &&
           (a == b || (a->futex && a->futex == b->futex));
}

struct wait_profile *wait_profile_create(const struct catalog *catalog,
                                         const struct wait_selection *selection)
{
    struct wait_profile *waits = memory_new(struct wait_profile);

    waits->catalog = catalog;
    waits->selection = selection ? *selection : (struct wait_selection){0};
    waits->chains = (struct wait_chains){.share_lock = share_lock, .context = waits};
    waits->reader = memory_new(struct wait_reader);
    intervals_start(&waits->intervals, catalog, take_interval, waits);
    return waits;
}

static int compare_rows(const void *left, const void *right)
{
    const struct wait_row *a = left;
    const struct wait_row *b = right;

    if (a->totals.time != b->totals.time)
        return COMPARE(b->totals.time, a->totals.time);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->group, b->group);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct wait_group *groups = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return groups[a].totals.time != groups[b].totals.time
               ? COMPARE(groups[b].totals.time, groups[a].totals.time)
               : COMPARE(a, b);
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct thread_times *)left)->thread,
                   ((const struct thread_times *)right)->thread);
}

static uint64_t waker_key(struct wait_profile *waits, const struct wait_row *row)
{
    uint32_t family = row->waker.thread ? 1 + family_of(waits, row->waker.thread - 1) : 0;

    return pair(row->group, number_of(waits->reader, family, row->waker.stack));
}

/* The rows are in order, so the first of a family's is its largest. */
static void find_main_wakers(struct wait_profile *waits)
{
    AUTO_FREE struct map times = {0};

    vector_each(row, &waits->rows) {
        if (row->waker.thread || row->waker.is_interrupt)
            map_add(&times, waker_key(waits, row), row->totals.time);
    }
    vector_each(row, &waits->rows) {
        struct wait_group *group = &waits->groups.items[row->group];
        uint64_t time = map_get(&times, waker_key(waits, row));

        if ((row->waker.thread || row->waker.is_interrupt) && time > group->waker_time) {
            group->waker = row->waker;
            group->waker_time = time;
            group->waker_pattern = NULL;
        } else if (row->waker.thread && group->waker.thread) {
            uint32_t family = family_of(waits, row->waker.thread - 1);
            if (family == family_of(waits, group->waker.thread - 1) &&
                strcmp(
                    wait_profile_thread_name(waits, row->waker.thread - 1, &(struct spare_name){0}),
                    wait_profile_thread_name(waits, group->waker.thread - 1,
                                             &(struct spare_name){0})) != 0)
                group->waker_pattern = waits->families.items[family].pattern;
        }
    }
}

static void free_reader(struct wait_profile *waits)
{
    struct wait_reader *reader = waits->reader;
    if (!reader)
        return;

    vector_free(&reader->threads);
    string_map_free(&reader->families);
    map_free(&reader->numbers);
    map_free(&reader->places_by_key);
    vector_free(&reader->places);
    map_free(&reader->rows_by_key);
    map_free(&reader->members);
    map_free(&reader->rivals);
    vector_free(&reader->is_in_focus);
    free(reader);
    waits->reader = NULL;
}

/* A group is named after the threads that were selected, if it has any. */
static void recount_members(struct wait_profile *waits)
{
    map_free(&waits->reader->members);
    waits->reader->members = (struct map){0};
    vector_each(id, &waits->ranking) {
        waits->groups.items[*id].thread_count = 0;
        waits->groups.items[*id].has_several_names = false;
    }
    vector_each(row, &waits->rows)
        add_member(waits, row->group, row->thread);
}

void wait_profile_finish(struct wait_profile *waits)
{
    intervals_finish(&waits->intervals);
    chains_finish(&waits->chains);
    idleness_judge(waits);

    vector_sort(&waits->rows, compare_rows);
    vector_each(row, &waits->rows) {
        if (waits->groups.items[row->group].is_idle)
            times_of(waits, row->thread)->idle += row->totals.time;
    }
    find_main_wakers(waits);

    for (uint32_t id = 0; id < waits->groups.count; id++) {
        if (waits->groups.items[id].totals.count)
            vector_push(&waits->ranking, id);
    }
    if (waits->ranking.count)
        qsort_r(waits->ranking.items, waits->ranking.count, sizeof(uint32_t), compare_groups,
                waits->groups.items);
    recount_members(waits);

    vector_sort(&waits->threads, compare_threads);
    free_reader(waits);
}

uint64_t wait_profile_running(const struct wait_profile *waits)
{
    uint64_t running = 0;

    vector_each(group, &waits->groups)
        running += group->state == STATE_RUNNING ? group->whole_time : 0;
    return running;
}

const struct wait_group *wait_profile_worst(const struct wait_profile *waits)
{
    vector_each(id, &waits->ranking) {
        if (!waits->groups.items[*id].is_idle)
            return &waits->groups.items[*id];
    }
    return NULL;
}

id_list wait_profile_stack(const struct wait_profile *waits, uint32_t stack)
{
    const struct wait_frame *frames = waits->intervals.frames.items;
    id_list functions = {0};
    size_t depth = 0;

    for (uint32_t frame = stack; frame; frame = frames[frame].caller)
        depth++;
    for (uint32_t frame = stack; frame; frame = frames[frame].caller)
        *vector_reach(&functions, --depth) = frames[frame].function;
    return functions;
}

void wait_profile_free(struct wait_profile *waits)
{
    if (!waits)
        return;

    free_reader(waits);
    intervals_free(&waits->intervals);
    chains_free(&waits->chains);
    vector_each(family, &waits->families)
        free(family->pattern);
    vector_free(&waits->families);
    vector_free(&waits->groups);
    vector_free(&waits->rows);
    vector_free(&waits->ranking);
    vector_free(&waits->threads);
    free(waits);
}
