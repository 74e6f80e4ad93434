#include "decode/perf/translate.h"

#include "base/units.h"
#include "decode/perf/sideband_jit.h"
#include "decode/perf/sideband_unnamed.h"
#include "model/periods.h"
#include "model/stack_setter.h"

#define NOTABLE_LIVE_SAMPLES 40

/* The top half of a hardware event's number picks among unlike processors. */
#define EVENT_NUMBER(event) ((uint32_t)(event)->config)

struct track_type *translator_add_type(struct catalog *catalog, const struct perf_event_attr *event,
                                       const char *machine)
{
    const struct stack_machine *known = stack_find_machine(machine);
    bool is_x86 = known && strstr(known->name, "86");
    bool is_hardware = event->type == PERF_TYPE_HARDWARE;
    bool is_clock = perf_event_is_clock(event);
    struct track_type *type = catalog_add_type(catalog, track_type_sampled("samples", 0));

    if (event->sample_type & PERF_SAMPLE_TIME)
        type->capabilities |= HAS_TIMELINE;
    if (event->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
        type->capabilities |= HAS_STACKS;

    /* On x86 a counter's interrupt cannot be masked; a timer's can, anywhere. */
    if (!event->exclude_kernel && (is_clock || (is_hardware && !is_x86)))
        type->capabilities |= HAS_MASKABLE;

    if (is_clock)
        type->weight_unit = UNIT_NANOSECONDS;
    else if (is_hardware && EVENT_NUMBER(event) == PERF_COUNT_HW_CPU_CYCLES)
        type->weight_unit = UNIT_CYCLES;
    else if (is_hardware && EVENT_NUMBER(event) == PERF_COUNT_HW_INSTRUCTIONS)
        type->weight_unit = UNIT_INSTRUCTIONS;
    else
        type->weight_unit = UNIT_EVENTS;

    /* At a set frequency the kernel keeps changing the period, and only the samples can tell it. */
    if (event->freq && !is_clock && !(event->sample_type & PERF_SAMPLE_PERIOD)) {
        type->weight_unit = UNIT_SAMPLES;
        diagnostics_warn(
            diagnostics_of(catalog), "perf-no-periods",
            "the samples' periods were not recorded, so all samples count equally and shares "
            "may be wrong; record without --no-period");
    }
    return type;
}

void translator_start(struct translator *translator, struct catalog *catalog,
                      struct image_cache *images, const struct perf_header *header)
{
    translator->catalog = catalog;
    translator->type = catalog_find_type(catalog, TRACK_SAMPLES);
    translator->origin = TRANSLATE_FROM_FIRST_SAMPLE;
    sideband_start(&translator->sideband, catalog, images, header);
    translator->sideband.jit.is_wanted = true;
    translator->stacks.sideband = &translator->sideband;
    translator->stacks.machine =
        stack_find_machine(header ? perf_header_text(header, PERF_FEATURE_ARCHITECTURE) : NULL);
}

static bool end_batch(struct translator *translator, bool ends_track, struct error *error)
{
    bool is_open = translator->batched;

    translator->batched = NULL;
    return !is_open || batcher_finish(&translator->batcher, ends_track, error);
}

static bool switch_to(struct translator *translator, struct sampled_thread *thread,
                      struct error *error)
{
    if (translator->batched == thread)
        return true;
    if (!end_batch(translator, false, error))
        return false;

    translator->batched = thread;
    batcher_begin(&translator->batcher, translator->sink, thread->id,
                  translator->lacks_watermark ? 0 : translator->time);
    return true;
}

static void add_samples(struct translator *translator, uint32_t offset, uint64_t count,
                        uint64_t period)
{
    uint64_t values[] = {[SAMPLE_COUNT] = count, [SAMPLE_WEIGHT] = count * period};
    struct detail detail = {DETAIL_SAMPLE, values, COUNT_OF(values)};

    periods_note(translator->type, &detail);
    batcher_add_detailed(&translator->batcher, EVENT_SAMPLE, offset, translator->time, &detail);
}

/* Where its callers called lets a reader find the inlined functions later. */
static void add_sample_with_calls(struct translator *translator, const struct stack_reader *stack,
                                  uint64_t period)
{
    uint64_t values[SAMPLE_CALLS + STACK_DEEPEST];
    struct detail detail = {DETAIL_SAMPLE, values, SAMPLE_CALLS + stack->count - 1};

    memset(values, 0, SAMPLE_CALLS * sizeof(*values));
    values[SAMPLE_COUNT] = 1;
    values[SAMPLE_WEIGHT] = period;
    for (size_t i = 1; i < stack->count; i++)
        values[SAMPLE_CALLS + i - 1] = stack->offsets[i];

    periods_note(translator->type, &detail);
    batcher_add_detailed(&translator->batcher, EVENT_SAMPLE, stack->offset, translator->time,
                         &detail);
}

static bool has_inlined(const struct translator *translator)
{
    return translator->sideband.inlining.catalog;
}

static bool deliver_groups(struct translator *translator, struct error *error)
{
    struct stack_groups *groups = &translator->groups;

    vector_each(group, &groups->list) {
        if (!switch_to(translator, group->thread, error))
            return false;

        stack_set(&group->thread->stack, groups->functions.items + group->start, group->depth,
                  translator->time, &translator->batcher);
        for (const struct period_run *run = &group->latest; run;
             run = stack_groups_previous(groups, run))
            add_samples(translator, group->offset, run->count, run->period);
    }
    stack_groups_free(groups);
    return true;
}

static void free_thread(struct sampled_thread *thread)
{
    if (thread)
        vector_free(&thread->stack);
    free(thread);
}

static bool end_thread(struct translator *translator, uint32_t tid, struct error *error)
{
    struct sampled_thread *thread = map_get_pointer(&translator->threads, tid);
    if (!thread)
        return true;
    if (!deliver_groups(translator, error) || !switch_to(translator, thread, error))
        return false;

    stack_set(&thread->stack, NULL, 0, translator->time, &translator->batcher);
    map_remove(&translator->threads, tid);
    free_thread(thread);
    return end_batch(translator, true, error);
}

static struct sampled_thread *thread_of(struct translator *translator, const struct task *task,
                                        struct error *error)
{
    struct sampled_thread *thread = map_get_pointer(&translator->threads, task->tid);
    if (LIKELY(thread && thread->pid == task->pid))
        return thread;
    if (!end_thread(translator, task->tid, error))
        return NULL;
    if (translator->catalog->threads.count >= MOST_THREADS) {
        error_set(error, ERROR_LIMIT, "there are more than %s threads",
                  units_count(MOST_THREADS).text);
        return NULL;
    }

    struct thread entry = {task->own_pid ? task->own_pid : task->pid,
                           task->own_tid ? task->own_tid : task->tid, task->name};
    thread = memory_new(struct sampled_thread);
    thread->id = catalog_add_track(translator->catalog, (struct track){translator->type}, &entry);
    thread->pid = task->pid;
    map_put(&translator->threads, task->tid, (uintptr_t)thread);
    return thread;
}

/* An inherited counter counts for each thread apart, and starts anew if a thread id is reused. */
static uint64_t count_since_last(struct translator *translator, const struct perf_event_attr *event,
                                 const struct perf_sample *sample)
{
    uint64_t key = sample->counter_id << 32 | (event->inherit ? sample->origin.tid : 0);
    uint64_t last = map_get(&translator->counts, key);

    if (sample->counter_value)
        map_put(&translator->counts, key, sample->counter_value);
    return sample->counter_value - (last <= sample->counter_value ? last : 0);
}

bool translator_take_sample(struct translator *translator, const struct perf_record *record,
                            const struct perf_sample *sample, struct error *error)
{
    translator->periods += sample->period;
    translator->sideband.time = sample->origin.time;

    struct task *task =
        sideband_task(&translator->sideband, sample->origin.pid, sample->origin.tid);
    if (translator->meet && !translator->meet(&translator->sideband, task))
        return true;

    struct sample_filter *filter = translator->filter;
    if (filter && !filter->admit(filter, task, sample))
        return true;

    struct stack_reader *stack = &translator->stacks;
    stack_read(stack, record, sample, task->space);
    if (filter && !filter->rewrite(filter, stack, sample))
        return true;

    struct sampled_thread *thread = thread_of(translator, task, error);
    if (!thread)
        return false;

    if (translator->origin == TRANSLATE_FROM_FIRST_SAMPLE)
        translator->origin = sample->origin.time;
    if (sample->origin.time > translator->origin)
        translator->time = MAX(translator->time, sample->origin.time - translator->origin);

    translator->samples++;
    if (!translator->catalog->functions.items[stack->functions[0]].name)
        map_add(&translator->unnamed, stack->functions[0], 1);
    if (has_inlined(translator))
        inlining_note(&translator->sideband.inlining, stack->functions[0], 1);
    stack_add_inlined(stack);
    if (translator->ignores_times)
        return stack_groups_add(&translator->groups, thread, stack, sample->period) ||
               deliver_groups(translator, error);

    if (!switch_to(translator, thread, error))
        return false;
    stack_set(&thread->stack, stack->functions, stack->count, translator->time,
              &translator->batcher);
    if (stack->count > 1 && !has_inlined(translator))
        add_sample_with_calls(translator, stack, sample->period);
    else
        add_samples(translator, stack->offset, 1, sample->period);
    return true;
}

static bool take_sample(struct translator *translator, const struct perf_record *record,
                        struct error *error)
{
    struct perf_sample sample;
    if (!perf_record_sample(record, &sample)) {
        diagnostics_add_gaps(diagnostics_of(translator->catalog),
                             MESSAGE("perf-malformed", "a sample's record is malformed"),
                             "the file is damaged; record again", 1, 1);
        return true;
    }

    /* As in perf, a count that was read overrules the period, and one that stood still is no
     * sample. */
    if (sample.counter_id) {
        sample.period = count_since_last(translator, record->attributes, &sample);
        if (!sample.period)
            return true;
    }
    return translator_take_sample(translator, record, &sample, error);
}

static void rename_thread(struct translator *translator, uint32_t tid)
{
    const struct sampled_thread *thread = map_get_pointer(&translator->threads, tid);
    const struct task *task = map_get_pointer(&translator->sideband.tasks, tid);

    if (thread && task && task->name)
        catalog_name_thread(translator->catalog, thread->id, task->name);
}

static bool take_other(struct translator *translator, const struct perf_record *record,
                       struct error *error)
{
    struct bytes body = record->body;
    uint64_t first = perf_word(&body);
    uint64_t second = perf_word(&body);

    sideband_take(&translator->sideband, record);
    switch (record->type) {
    case PERF_RECORD_EXIT:
        translator->exits++;
        return end_thread(translator, (uint32_t)second, error);
    case PERF_RECORD_COMM:
        /* A filter judges samples by the name that their thread has when they arrive. */
        if (!deliver_groups(translator, error))
            return false;
        if (translator->splits_at_exec && record->misc & PERF_RECORD_MISC_COMM_EXEC)
            return end_thread(translator, (uint32_t)(first >> 32), error);
        rename_thread(translator, (uint32_t)(first >> 32));
        break;
    case PERF_RECORD_LOST:
        translator->lost += second;
        diagnostics_add_gaps(
            diagnostics_of(translator->catalog),
            MESSAGE("perf-ring-full", "the kernel dropped records, because its ring was full"),
            translator->loss_remedy, 1, second);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        translator->lost_in_all += first;
        break;
    case PERF_RECORD_THROTTLE:
        diagnostics_add_gaps(
            diagnostics_of(translator->catalog),
            MESSAGE("perf-throttled",
                    "the kernel throttled sampling, which was taking too much of its time"),
            "lower -F, or raise kernel.perf_event_max_sample_rate", 1, 0);
        break;
    default:
        break;
    }
    return true;
}

bool translator_take(struct translator *translator, const struct perf_record *record,
                     struct error *error)
{
    return record->type == PERF_RECORD_SAMPLE ? take_sample(translator, record, error)
                                              : take_other(translator, record, error);
}

bool translator_flush(struct translator *translator, struct error *error)
{
    return end_batch(translator, false, error);
}

bool translator_run(struct translator *translator, struct perf_order *order, uint64_t limit,
                    struct sink *sink, struct error *error)
{
    struct perf_record record;

    translator->sink = sink;
    while (perf_order_next(order, limit, &record)) {
        if (!translator_take(translator, &record, error))
            return false;
    }
    return translator_flush(translator, error);
}

bool translator_end_task(struct translator *translator, uint32_t tid, struct error *error)
{
    sideband_end_task(&translator->sideband, tid);
    return end_thread(translator, tid, error);
}

void translator_judge(struct translator *translator)
{
    sideband_jit_finish(&translator->sideband);
    sideband_warn_of_unnamed(&translator->sideband, &translator->unnamed,
                             translator->samples - translator->earlier_samples);
    if (has_inlined(translator))
        inlining_judge(&translator->sideband.inlining,
                       translator->sideband.header ? 1 : NOTABLE_LIVE_SAMPLES, "samples");
    if (!translator->filter)
        stack_ends_report(&translator->stacks.ends, translator->catalog,
                          !translator->sideband.header, !translator->stacks.joins_chain);
}

void translator_begin_period(struct translator *translator)
{
    static const char *const codes[] = {"jit-names-doubtful", WARNING_CODE_UNNAMED,
                                        "inlined-unknown", "stacks-truncated", "stacks-end-early"};

    for (size_t i = 0; i < COUNT_OF(codes); i++)
        diagnostics_forget(diagnostics_of(translator->catalog), codes[i]);
    metadata_remove(metadata_of(translator->catalog), METADATA_UNWOUND);

    translator->earlier_samples = translator->samples;
    translator->sideband.jit.uses = translator->sideband.jit.doubtful = 0;
    map_free(&translator->unnamed);
    map_free(&translator->sideband.inlining.samples);
    stack_ends_free(&translator->stacks.ends);
    translator->stacks.ends = (struct stack_ends){0};
}

bool translator_finish(struct translator *translator, struct sink *sink, struct error *error)
{
    AUTO_FREE id_list tids = {0};
    bool ok = true;

    /* Ending one takes it out of the map. */
    map_each(thread, &translator->threads)
        vector_push(&tids, (uint32_t)thread->key);

    translator->sink = sink;
    vector_each(tid, &tids)
        ok = ok && end_thread(translator, *tid, error);

    translator_judge(translator);

    /* A full ring is told of with the next record that fits, if any; other losses only in sum. */
    if (translator->lost_in_all > translator->lost)
        diagnostics_add_gaps(
            diagnostics_of(translator->catalog),
            MESSAGE("perf-samples-lost", "the kernel dropped samples, and did not say when"),
            translator->loss_remedy, 1, translator->lost_in_all - translator->lost);
    return ok;
}

void translator_free(struct translator *translator)
{
    map_each(thread, &translator->threads)
        free_thread((struct sampled_thread *)(uintptr_t)thread->value);
    map_free(&translator->threads);
    map_free(&translator->counts);
    map_free(&translator->unnamed);
    stack_groups_free(&translator->groups);
    stack_reader_free(&translator->stacks);
    sideband_free(&translator->sideband);
}
