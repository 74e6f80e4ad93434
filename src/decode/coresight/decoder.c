#include "decode/coresight/decoder.h"

#include "decode/coresight/itm/values.h"
#include "symbols/image_cache.h"

/* Far beyond any capture, and safe to convert to an integer. */
#define LATEST_TIME 9e18

/* A sampler in step with a loop sees the same few addresses, however long it runs. */
#define SUSPICIOUS_SAMPLES 1000
#define SUSPICIOUS_ADDRESSES 4

#define LARGEST_TALLY (1U << 22)

static uint64_t now(const struct swo_decoder *decoder)
{
    return (uint64_t)decoder->time;
}

static void advance(struct swo_decoder *decoder, double elapsed)
{
    double limit = decoder->segment.latest ? (double)decoder->segment.latest : LATEST_TIME;

    limit = MIN(limit, LATEST_TIME);
    decoder->time = MAX(decoder->time, MIN(decoder->time + elapsed, limit));
}

static void pass_ticks(struct swo_decoder *decoder, uint64_t ticks)
{
    decoder->stamp += ticks;
    advance(decoder, (double)ticks * decoder->tick);
}

/* Without timestamps, samples are the clock. */
static void advance_by_samples(struct swo_decoder *decoder, size_t count)
{
    if (decoder->samples_type->clock == UNIT_SAMPLES)
        advance(decoder, (double)count);
    else if (!decoder->is_stamped)
        advance(decoder, (double)(count * decoder->segment.period) * decoder->tick);
}

static void send_samples(struct swo_decoder *decoder, struct pc_entry *entry, uint64_t count)
{
    struct batcher *output = &decoder->core_events;
    uint64_t time = now(decoder);
    uint64_t period = MAX(decoder->segment.period, 1);
    uint64_t values[SAMPLE_VALUES] = {[SAMPLE_COUNT] = count, [SAMPLE_WEIGHT] = count * period};
    struct detail detail = {DETAIL_SAMPLE, values, SAMPLE_VALUES};

    entry->samples += count;
    for (size_t i = 0; i < entry->depth; i++)
        batcher_add(output, EVENT_PUSH, decoder->pc_cache.chains.items[entry->first + i], time);
    batcher_add_detailed(output, EVENT_SAMPLE, entry->offset, time,
                         count * period == 1 ? NULL : &detail);
    for (size_t i = 0; i < entry->depth; i++)
        batcher_add(output, EVENT_POP, 0, time);
}

static void send_tallied(void *context, uint32_t pc, uint32_t count)
{
    struct swo_decoder *decoder = context;

    send_samples(decoder, pc_cache_find(&decoder->pc_cache, pc), count);
}

static void direct_events(struct swo_decoder *decoder, uint32_t track)
{
    if (track != decoder->core_events.track)
        batcher_flush(&decoder->core_events);
    decoder->core_events.track = track;
}

static void follow_task(struct swo_decoder *decoder)
{
    const struct tracked_task *task = task_switches_see(&decoder->tasks, now(decoder));

    direct_events(decoder, task ? task->work : decoder->core_track);
}

static bool is_task_switch(const struct swo_decoder *decoder, const struct itm_packet *packet)
{
    return task_switches_are_on(&decoder->tasks) && packet->kind == ITM_DATA_WRITE &&
           packet->index == decoder->segment.task_comparator;
}

/* A switch may be among what is missing. */
static void lose_task(struct swo_decoder *decoder)
{
    task_switches_break_off(&decoder->tasks, SKIP_GAP, 0);
    direct_events(decoder, decoder->core_track);
}

static void take_sample(struct swo_decoder *decoder, uint64_t key)
{
    if (task_switches_are_on(&decoder->tasks))
        follow_task(decoder);
    send_samples(decoder, pc_cache_find(&decoder->pc_cache, key), 1);
    advance_by_samples(decoder, 1);
}

static void take_exception(struct swo_decoder *decoder, const struct itm_packet *packet)
{
    struct exception_time moment = {now(decoder), decoder->stamp, UNITS};

    if (decoder->segment.flags & SEGMENT_STAMPED) {
        moment.stamp_unit = UNIT_CYCLES;
    } else if (decoder->is_stamped && decoder->segment.hertz) {
        double time = (double)decoder->stamp * (double)SECOND / (double)decoder->segment.hertz;
        moment.stamp = (uint64_t)MIN(time + 0.5, LATEST_TIME);
        moment.stamp_unit = UNIT_NANOSECONDS;
    } else if (decoder->is_stamped) {
        moment.stamp_unit = UNIT_TICKS;
    }
    handlers_take(&decoder->handlers, packet, &moment, &decoder->pc_cache,
                  &decoder->handler_events);
}

static void take_dated(struct swo_decoder *decoder, const struct itm_packet *packet)
{
    switch (packet->kind) {
    case ITM_SAMPLE:
        take_sample(decoder, packet->value & ~UINT64_C(1));
        break;
    case ITM_SLEEP:
    case ITM_PROHIBITED:
        take_sample(decoder, packet->kind == ITM_SLEEP ? PC_KEY_SLEEP : PC_KEY_PROHIBITED);
        break;
    case ITM_EXCEPTION:
        take_exception(decoder, packet);
        break;
    case ITM_SOFTWARE:
        stimulus_take(&decoder->stimulus, packet, now(decoder), &decoder->core_events);
        break;
    case ITM_DATA_READ:
    case ITM_DATA_WRITE:
        if (is_task_switch(decoder, packet)) {
            decoder->tasks.handle = packet->value;
            follow_task(decoder);
        } else {
            values_take(decoder->catalog, packet, now(decoder), &decoder->core_events);
        }
        break;
    case ITM_PAGE:
    case ITM_SYNC:
        decoder->stimulus.page = (unsigned)packet->value;
        break;
    case ITM_OVERFLOW:
    case ITM_DAMAGE:
        /* An exit may be among what is missing, and the next one belong to another run. */
        handlers_abandon(&decoder->handlers, now(decoder), &decoder->handler_events);
        lose_task(decoder);
        batcher_add(&decoder->core_events, EVENT_SKIP, SKIP_GAP, now(decoder));
        break;
    default:
        break;
    }
}

static void release_undated(struct swo_decoder *decoder)
{
    for (size_t i = 0; i < decoder->undated_count; i++)
        take_dated(decoder, &decoder->undated[i]);
    decoder->undated_count = 0;
}

static void take_packet(struct packet_sink *sink, const struct itm_packet *packet, uint64_t offset)
{
    struct swo_decoder *decoder = CONTAINER_OF(sink, struct swo_decoder, sink);
    (void)offset;

    decoder->packets[packet->kind]++;
    decoder->skipped_bytes += packet->kind == ITM_DAMAGE ? packet->size : 0;
    decoder->is_stamped |= decoder->demux.has_timestamps;

    if (!decoder->is_stamped) {
        take_dated(decoder, packet);
    } else if (packet->kind == ITM_TIMESTAMP) {
        pass_ticks(decoder, packet->value);
        release_undated(decoder);
    } else {
        if (decoder->undated_count == MOST_UNDATED)
            release_undated(decoder);
        decoder->undated[decoder->undated_count++] = *packet;
    }
}

/* Returns how many it could count. */
static size_t tally_samples(struct pc_histogram *histogram, const uint8_t *packets, size_t count)
{
    size_t added = 0;
    while (added < count &&
           pc_histogram_add(histogram, itm_sampled_pc(packets + added * ITM_SAMPLE_SIZE)))
        added++;
    histogram->count += added;
    return added;
}

static void take_samples(struct packet_sink *sink, const uint8_t *packets, size_t count)
{
    struct swo_decoder *decoder = CONTAINER_OF(sink, struct swo_decoder, sink);
    size_t tallied = decoder->tallies ? tally_samples(&decoder->histogram, packets, count) : 0;
    decoder->packets[ITM_SAMPLE] += tallied;
    if (tallied)
        advance_by_samples(decoder, tallied);
    for (size_t i = tallied; i < count; i++) {
        uint32_t pc = itm_sampled_pc(packets + i * ITM_SAMPLE_SIZE);
        take_packet(sink, &(struct itm_packet){ITM_SAMPLE, 0, ITM_SAMPLE_SIZE, pc}, 0);
    }
}

static void take_stamped_sample(struct swo_decoder *decoder, struct stamped_sample sample)
{
    take_packet(&decoder->sink, &(struct itm_packet){ITM_SAMPLE, .value = sample.pc}, 0);
    take_packet(&decoder->sink, &(struct itm_packet){ITM_TIMESTAMP, .value = sample.ticks}, 0);
}

static void take_stamped(struct packet_sink *sink, const struct stamped_sample *samples,
                         size_t count)
{
    struct swo_decoder *decoder = CONTAINER_OF(sink, struct swo_decoder, sink);
    uint64_t ticks = 0;
    size_t next = 1;

    /* The first timestamp also dates whatever is waiting for one. */
    take_stamped_sample(decoder, samples[0]);
    if (decoder->tallies && decoder->is_stamped) {
        for (; next < count && pc_histogram_add(&decoder->histogram, samples[next].pc); next++)
            ticks += samples[next].ticks;
        decoder->histogram.count += next - 1;
        decoder->packets[ITM_SAMPLE] += next - 1;
        decoder->packets[ITM_TIMESTAMP] += next - 1;
        pass_ticks(decoder, ticks);
    }
    for (; next < count; next++)
        take_stamped_sample(decoder, samples[next]);
}

void swo_decoder_add_types(struct catalog *catalog, enum unit unit)
{
    struct track_type *samples = catalog_add_type(catalog, track_type_sampled("swo", HAS_TIMELINE));

    samples->unit = samples->weight_unit = unit;
    catalog_add_type(catalog, track_type_timed(TRACK_INTERRUPTS, "swo", samples->clock, HAS_TRACE));
}

void swo_decoder_set_clock(struct swo_decoder *decoder, enum unit clock)
{
    track_type_set_clock(decoder->samples_type, clock);
    track_type_set_clock(decoder->interrupts_type, clock);
}

struct swo_decoder *swo_decoder_create(struct catalog *catalog, struct image_cache *images,
                                       const char *name)
{
    struct swo_decoder *decoder = memory_new(struct swo_decoder);

    decoder->catalog = catalog;
    decoder->samples_type = catalog_find_type(catalog, TRACK_SAMPLES);
    decoder->interrupts_type = catalog_find_type(catalog, TRACK_INTERRUPTS);
    decoder->name = name;
    decoder->sink = (struct packet_sink){take_packet, take_samples, take_stamped};
    decoder->demux.scanner.sink = &decoder->sink;
    pc_cache_start(&decoder->pc_cache, catalog, images, &decoder->demux.scanner);
    diagnostics_forget(diagnostics_of(catalog), GAP_SWO_OVERFLOW);
    diagnostics_forget(diagnostics_of(catalog), GAP_SWO_DAMAGED);

    /* The only stacks are those of inlined functions. */
    vector_each(image, &images->given) {
        struct bytes debug_information = image_section(*image, ".debug_info");
        if (bytes_left(&debug_information) || (*image)->debug_elf)
            decoder->samples_type->capabilities |= HAS_STACKS;
    }
    if (decoder->samples_type->capabilities & HAS_STACKS)
        decoder->samples_type->capabilities |= HAS_INLINING;
    return decoder;
}

/* A recording has it already. */
static uint32_t reach_track(struct catalog *catalog, struct track_type *type, struct thread thread)
{
    uint32_t known = catalog_find_track(catalog, type);
    return known != NO_TRACK
               ? known
               : catalog_add_track(catalog, (struct track){type, .is_of_processor = true}, &thread);
}

static void begin_batches(struct swo_decoder *decoder, struct sink *sink)
{
    /* A task's running may yet be ended at the last packet that showed it. */
    uint64_t watermark =
        MAX(task_switches_are_on(&decoder->tasks) ? decoder->tasks.seen : now(decoder), 1);
    const struct tracked_task *task = decoder->tasks.handle ? decoder->tasks.tracks.running : NULL;
    uint32_t core = reach_track(decoder->catalog, decoder->samples_type,
                                (struct thread){.tid = 1, .name = "core"});
    uint32_t handlers = reach_track(decoder->catalog, decoder->interrupts_type,
                                    (struct thread){.tid = 2, .name = "exceptions"});

    sink = sink ? sink : &discarding_sink;
    decoder->core_track = core;
    decoder->tasks.tracks.sink = sink;
    batcher_begin(&decoder->core_events, sink, task ? task->work : core, watermark);
    batcher_begin(&decoder->handler_events, sink, handlers, watermark);
}

static void tell_of_gaps(struct swo_decoder *decoder)
{
    uint64_t overflows = decoder->packets[ITM_OVERFLOW] - decoder->told_overflows;
    uint64_t damage = decoder->packets[ITM_DAMAGE] - decoder->told_damage;

    if (overflows)
        diagnostics_add_gaps(
            diagnostics_of(decoder->catalog),
            MESSAGE(GAP_SWO_OVERFLOW, "the chip's trace FIFO overflowed, and dropped packets"),
            "raise --baud, sample less often with --period, or trace less", overflows, 0);
    if (damage)
        diagnostics_add_gaps(
            diagnostics_of(decoder->catalog),
            MESSAGE(GAP_SWO_DAMAGED,
                    "bytes were lost or damaged between the chip and sonde, and were skipped"),
            "one is normal where a capture starts or ends; for many, sample less often with "
            "--period, "
            "in case the debug probe cannot keep up, and check the baud and the wiring",
            damage, 0);
    decoder->told_overflows += overflows;
    decoder->told_damage += damage;
}

static bool finish_batches(struct swo_decoder *decoder, bool is_end, struct error *error)
{
    if (is_end || decoder->histogram.count >= LARGEST_TALLY)
        pc_histogram_empty(&decoder->histogram, send_tallied, decoder);
    tell_of_gaps(decoder);
    if (is_end) {
        stimulus_flush(&decoder->stimulus, now(decoder), &decoder->core_events);
        task_switches_finish(&decoder->tasks);
    }
    return task_tracks_check(&decoder->tasks.tracks, error) &&
           batcher_finish(&decoder->core_events, is_end, error) &&
           batcher_finish(&decoder->handler_events, is_end, error);
}

static void adopt_tasks(struct swo_decoder *decoder, const struct segment *segment)
{
    struct task_switches *tasks = &decoder->tasks;

    if (!task_switches_are_on(tasks))
        task_switches_start(tasks, decoder->catalog);
    if (segment->flags & SEGMENT_RESUMES)
        task_switches_break_off(tasks, SKIP_PAUSE, segment->task);
    else if (segment->earliest > now(decoder))
        task_switches_break_off(tasks, SKIP_PAUSE, tasks->handle);
}

static void adopt_segment(struct swo_decoder *decoder, const struct segment *segment)
{
    bool is_timed = decoder->samples_type->clock == UNIT_NANOSECONDS;
    struct demux *demux = &decoder->demux;

    if (segment->flags & SEGMENT_TASKS && catalog_find_type(decoder->catalog, TRACK_STATES))
        adopt_tasks(decoder, segment);

    /* Noise is how a change of clock gets noticed, and says nothing of the baud that follows it. */
    if (decoder->segment.hertz && segment->hertz != decoder->segment.hertz) {
        decoder->earlier_bytes = decoder->bytes;
        decoder->earlier_skipped = decoder->skipped_bytes;
    }
    decoder->has_varied_period |=
        decoder->segment.period && segment->period != decoder->segment.period;
    decoder->segment = *segment;
    decoder->bytes += bytes_left(&segment->bytes);
    decoder->tick = !is_timed ? 1 : segment->hertz ? (double)SECOND / (double)segment->hertz : 0;
    decoder->time = MAX(decoder->time, MIN((double)segment->earliest, LATEST_TIME));
    decoder->is_stamped |= (segment->flags & SEGMENT_STAMPED) != 0;

    if (!demux->is_settled && !demux->trace_id)
        demux->trace_id = (unsigned)segment->trace_id;
    if ((segment->flags & SEGMENT_BARE) && !demux->pending.count)
        demux->is_settled = true;
}

bool swo_decoder_feed(struct swo_decoder *decoder, const struct segment *segment, struct sink *sink,
                      struct error *error)
{
    adopt_segment(decoder, segment);
    if (!decoder->bytes)
        return true;

    begin_batches(decoder, sink);
    demux_feed(&decoder->demux, segment->bytes.next, bytes_left(&segment->bytes));
    if (segment->flags & SEGMENT_RESTS) {
        demux_flush(&decoder->demux);
        release_undated(decoder);
    }
    return finish_batches(decoder, false, error);
}

static void lose_track(struct swo_decoder *decoder, struct sink *sink)
{
    begin_batches(decoder, sink);
    demux_break(&decoder->demux);
    release_undated(decoder);
    handlers_abandon(&decoder->handlers, now(decoder), &decoder->handler_events);
    lose_task(decoder);
}

bool swo_decoder_break(struct swo_decoder *decoder, struct sink *sink, struct error *error)
{
    if (!decoder->bytes)
        return true;

    lose_track(decoder, sink);
    batcher_add(&decoder->core_events, EVENT_SKIP, SKIP_GAP, now(decoder));
    return finish_batches(decoder, false, error);
}

static uint64_t count_samples(const struct swo_decoder *decoder)
{
    return decoder->packets[ITM_SAMPLE] + decoder->packets[ITM_SLEEP] +
           decoder->packets[ITM_PROHIBITED];
}

uint64_t swo_decoder_packet_count(const struct swo_decoder *decoder)
{
    uint64_t count = 0;

    for (unsigned kind = 0; kind < ITM_IDLE; kind++)
        count += decoder->packets[kind];
    return count;
}

bool swo_decoder_saw_noise(const struct swo_decoder *decoder)
{
    uint64_t bytes = decoder->bytes - decoder->earlier_bytes;

    return decoder->skipped_bytes - decoder->earlier_skipped > bytes / 3 ||
           (decoder->bytes && !swo_decoder_packet_count(decoder));
}

static void describe_contents(const struct swo_decoder *decoder)
{
    struct catalog *catalog = decoder->catalog;
    const struct demux *demux = &decoder->demux;
    AUTO_FREE char *packets = NULL;

    for (enum itm_kind kind = 0; kind < ITM_IDLE; kind++) {
        AUTO_FREE char *count =
            text_format("%s %s", units_count(decoder->packets[kind]).text, itm_kind_name(kind));
        if (decoder->packets[kind])
            text_append(&packets, ", ", count);
    }
    metadata_set(metadata_of(catalog), METADATA_PACKETS, "{counts}", packets ? packets : "none");
    metadata_set(metadata_of(catalog), METADATA_SKIPPED, "{bytes} of {total_bytes} bytes",
                 decoder->skipped_bytes, decoder->bytes);
    if (demux->is_framed)
        metadata_set(metadata_of(catalog), METADATA_FRAMING, "{name}, source {trace_id:plain}",
                     demux_frame_name(demux), demux->trace_id);

    if (!count_samples(decoder) && !swo_decoder_saw_noise(decoder))
        diagnostics_warn(diagnostics_of(catalog), "no-samples",
                         "{path} holds no PC samples, only other packets ({}); PCSAMPLENA in "
                         "DWT_CTRL turns sampling on",
                         decoder->name, packets ? packets : "none");
}

static void judge(const struct swo_decoder *decoder)
{
    struct diagnostics *diagnostics = diagnostics_of(decoder->catalog);
    struct tpiu_ids others = decoder->demux.itm_sources;

    others.has[decoder->demux.trace_id] = false;
    AUTO_FREE char *list = demux_list_ids(&others);
    if (list)
        diagnostics_warn(diagnostics, "swo-other-sources",
                         "this is trace source {trace_id:plain}; --trace-id picks another: {}",
                         decoder->demux.trace_id, list);

    if (swo_decoder_saw_noise(decoder)) {
        diagnostics_warn(diagnostics, "swo-not-trace",
                         "much of {path} is not trace ({bytes} of {total_bytes} bytes were "
                         "skipped), as happens at a wrong baud",
                         decoder->name, decoder->skipped_bytes, decoder->bytes);
        return;
    }

    pc_cache_judge(&decoder->pc_cache, decoder->name);
    if (!decoder->has_varied_period && decoder->packets[ITM_SAMPLE] >= SUSPICIOUS_SAMPLES &&
        decoder->pc_cache.known.count <= SUSPICIOUS_ADDRESSES)
        diagnostics_warn(diagnostics, "swo-few-addresses",
                         "all samples fell on a few addresses: the core is in a very short loop, "
                         "or in one that keeps step with the sampler and is seen only in part; "
                         "`sonde record swo` without --period tells which");
}

bool swo_decoder_finish(struct swo_decoder *decoder, struct sink *sink, struct error *error)
{
    if (!decoder->bytes)
        return true;

    lose_track(decoder, sink);
    bool ok = finish_batches(decoder, true, error);
    describe_contents(decoder);
    judge(decoder);
    return ok;
}

void swo_decoder_free(struct swo_decoder *decoder)
{
    if (!decoder)
        return;

    demux_free(&decoder->demux);
    pc_cache_free(&decoder->pc_cache);
    task_tracks_free(&decoder->tasks.tracks);
    stimulus_free(&decoder->stimulus);
    pc_histogram_free(&decoder->histogram);
    free(decoder);
}
