/* perf.data with PT, of which tools/perf/util/intel-pt.h gives the layout. */
#include "base/units.h"
#include "decode/event_option.h"
#include "decode/perf/data_file.h"
#include "decode/perf/event_names.h"
#include "decode/perf/order.h"
#include "decode/pt/formats/overlap.h"
#include "decode/pt/trace.h"
#include "decode/table.h"
#include "os/files.h"

#define AUXTRACE_INTEL_PT 1
#define AUXTRACE_ALIGNMENT 8
#define SMALLEST_AUX_AREA 4096
#define LARGEST_OVERLAP GIBIBYTE

/* AUXTRACE_INFO comes before the first sample, among what perf makes up at the start. */
#define FURTHEST_INFO 65536 /* records */

enum info_word {
    INFO_KIND,
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_SNAPSHOT_MODE = 9,
    INFO_MTC_PERIOD_BITS = 12,
    INFO_TSC_TICKS,
    INFO_CRYSTAL_TICKS,
    INFO_NOMINAL_RATIO = 16,
    INFO_WORDS,
};

/* Of the event's config: branches are left out if the first is set without the second. */
#define CONFIG_PASS_THROUGH 1
#define CONFIG_BRANCHES (1 << 13)

/* An AUXTRACE record's bytes; or, with no size, the place where the kernel ran out of room. */
struct portion {
    uint64_t buffer; /* its processor, or else its thread, above that */
    uint64_t
        position; /* in all that was ever written to the AUX area; in a snapshot, in the ring */
    uint64_t size;
    uint64_t offset; /* in the file */
};

struct pt_survey {
    struct pt_trace *trace;
    struct perf_file file;
    struct perf_order order;
    VECTOR(struct portion) portions;
    VECTOR(struct portion) losses;
    uint64_t lost_records;
    uint64_t samples; /* of other events */
    bool has_snapshots;
};

static bool is_pt_info(const struct perf_record *record)
{
    struct bytes body = record->body;

    return record->type == PERF_TOOL_AUXTRACE_INFO &&
           (uint32_t)perf_word(&body) == AUXTRACE_INTEL_PT;
}

static uint64_t buffer_key(uint32_t cpu, uint32_t tid)
{
    return (uint64_t)(cpu == PERF_NO_ID ? tid : PERF_NO_ID) << 32 | cpu;
}

static void take_info(struct pt_survey *survey, struct bytes body)
{
    struct pt_trace *trace = survey->trace;
    uint64_t words[INFO_WORDS];
    for (size_t i = 0; i < INFO_WORDS; i++)
        words[i] = perf_word(&body);

    survey->has_snapshots = words[INFO_SNAPSHOT_MODE];
    trace->timing = (struct pt_timing){
        .tsc_ticks = words[INFO_TSC_TICKS],
        .crystal_ticks = words[INFO_CRYSTAL_TICKS],
        .nominal_ratio = words[INFO_NOMINAL_RATIO],
        .multiplier = words[INFO_TIME_MULTIPLIER],
        .shift = words[INFO_TIME_SHIFT],
        .zero = words[INFO_TIME_ZERO],
    };
    vector_each(event, &survey->file.header.events) {
        uint64_t config = (*event)->config;
        uint64_t bits = words[INFO_MTC_PERIOD_BITS];
        if ((*event)->type != words[INFO_PMU_TYPE])
            continue;

        trace->timing.mtc_period = bits ? (config & bits) >> __builtin_ctzll(bits) : 0;
        trace->has_no_branches = config & CONFIG_PASS_THROUGH && !(config & CONFIG_BRANCHES);
    }
    pt_timing_complete(&trace->timing);
}

static void take_record(struct pt_survey *survey, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = perf_word(&body);

    if (is_pt_info(record)) {
        take_info(survey, record->body);
    } else if (record->type == PERF_TOOL_AUXTRACE && record->payload_size) {
        /* size, position, reference, index and thread, processor */
        uint64_t buffer = buffer_key((uint32_t)words[4], (uint32_t)(words[3] >> 32));
        vector_push(&survey->portions, (struct portion){buffer, words[1], record->payload_size,
                                                        record->payload_offset});
    } else if (record->type == PERF_RECORD_AUX &&
               pt_trace_take_aux_flags(diagnostics_of(survey->trace->catalog), words[2])) {
        struct perf_origin origin = perf_record_origin(record);
        vector_push(&survey->losses,
                    (struct portion){(uint64_t)origin.tid << 32 | origin.cpu, words[0] + words[1]});
    } else if (record->type == PERF_RECORD_SAMPLE) {
        survey->samples++;
    } else if (record->type == PERF_RECORD_LOST) {
        survey->lost_records += words[1];
    } else if (pt_machine_wants(record->type)) {
        perf_order_add(&survey->order, record);
    }
}

/* A loss names both its processor and its thread; the data tells which of them a buffer is. */
static void put_losses_in_buffers(struct pt_survey *survey)
{
    bool is_per_thread =
        survey->portions.count && (uint32_t)survey->portions.items[0].buffer == PERF_NO_ID;

    vector_each(loss, &survey->losses)
        loss->buffer = buffer_key(is_per_thread ? PERF_NO_ID : (uint32_t)loss->buffer,
                                  (uint32_t)(loss->buffer >> 32));
}

/* The first place in (start, end] after which data was lost; or 0. */
static uint64_t next_loss(const struct pt_survey *survey, uint64_t buffer, uint64_t start,
                          uint64_t end)
{
    uint64_t first = 0;

    vector_each(loss, &survey->losses) {
        if (loss->buffer == buffer && loss->position > start && loss->position <= end)
            first = first ? MIN(first, loss->position) : loss->position;
    }
    return first;
}

/* At most `size` of the buffer's last bytes, and none from before a loss. */
static void read_buffer_end(const struct pt_buffer *buffer, uint64_t size, byte_buffer *bytes)
{
    const struct pt_extent *end = buffer->extents.items + buffer->extents.count;
    const struct pt_extent *first = end;
    uint64_t held = 0;

    do
        held += (--first)->size;
    while (held < size && first > buffer->extents.items && !first->follows_loss);

    for (uint64_t surplus = held - MIN(held, size); first < end; first++, surplus = 0)
        file_append_from(bytes, first->descriptor, first->size - surplus, first->offset + surplus);
}

static void trim_buffer(struct pt_buffer *buffer, uint64_t size)
{
    struct pt_extent *last = vector_last(&buffer->extents);

    last->size -= MIN(size, last->size);
}

/* Leaves out of a snapshot what the buffer has already. Returns false if they share nothing. */
static bool drop_overlap(struct pt_survey *survey, struct pt_buffer *buffer,
                         struct portion *portion, uint64_t last_end)
{
    size_t size = MIN(portion->size, LARGEST_OVERLAP);
    AUTO_FREE byte_buffer earlier = {0};
    AUTO_FREE byte_buffer later = {0};
    size_t padding = 0;

    read_buffer_end(buffer, size + AUXTRACE_ALIGNMENT, &earlier);
    file_append_from(&later, survey->file.descriptor, size, portion->offset);

    /* Zeros at the end may be perf's padding. If they are not, the snapshot has them too. */
    while (padding < MIN(AUXTRACE_ALIGNMENT - 1,
                         MIN(earlier.count, vector_last(&buffer->extents)->size)) &&
           !earlier.items[earlier.count - 1 - padding])
        padding++;

    size_t overlap = pt_overlap_find(bytes_over(earlier.items, earlier.count - padding),
                                     buffer_bytes(&later), last_end - padding - portion->position);
    trim_buffer(buffer, overlap ? padding : 0);
    portion->position += overlap;
    portion->offset += overlap;
    return overlap;
}

/* Returns whether the portion's bytes, or what is left of them, follow on from the buffer's. */
static bool join(struct pt_survey *survey, struct pt_buffer *buffer, struct portion *portion,
                 uint64_t last_end)
{
    uint64_t back = last_end - portion->position;
    uint64_t padding = back % AUXTRACE_ALIGNMENT;
    uint64_t lap = back - padding;

    if (lap) {
        survey->has_snapshots |= last_end > portion->position;
        if (survey->has_snapshots && drop_overlap(survey, buffer, portion, last_end))
            return true;

        /* perf saves only what is new if the ring has not lapped, though its head has wrapped. */
        if (lap & (lap - 1) || lap <= portion->size || lap > last_end || lap < SMALLEST_AUX_AREA)
            return false;
    }
    trim_buffer(buffer, padding);
    return !next_loss(survey, portion->buffer, portion->position - 1, portion->position);
}

/* `reached` holds where each buffer's last portion ended. */
static void add_portion(struct pt_survey *survey, struct portion portion, struct map *reached)
{
    struct pt_buffer *buffer =
        pt_trace_buffer(survey->trace, (uint32_t)portion.buffer, (uint32_t)(portion.buffer >> 32));
    uint64_t end = portion.position + portion.size;
    bool is_lost =
        buffer->extents.count && !join(survey, buffer, &portion, map_get(reached, portion.buffer));

    while (portion.position < end) {
        uint64_t loss = next_loss(survey, portion.buffer, portion.position, end);
        bool is_inside = loss && end - loss >= AUXTRACE_ALIGNMENT;
        uint64_t size = (is_inside ? loss : end) - portion.position;

        vector_push(&buffer->extents, (struct pt_extent){NULL, survey->file.descriptor,
                                                         portion.offset, size, is_lost});
        portion.position += size;
        portion.offset += size;
        is_lost = true;
    }
    if (end && buffer->extents.count)
        map_put(reached, portion.buffer, end);
}

/* The losses that no bytes follow: one at most in each buffer. */
static void note_last_losses(const struct pt_survey *survey, const struct map *reached)
{
    AUTO_FREE struct map buffers = {0};

    vector_each(loss, &survey->losses) {
        uint64_t end = map_get(reached, loss->buffer);
        if (loss->position + AUXTRACE_ALIGNMENT <= end || map_get(&buffers, loss->buffer))
            continue;

        /* perf's padding must not complete a packet that the loss cut. */
        map_put(&buffers, loss->buffer, 1);
        if (end > loss->position)
            trim_buffer(pt_trace_buffer(survey->trace, (uint32_t)loss->buffer,
                                        (uint32_t)(loss->buffer >> 32)),
                        end - loss->position);
    }
    pt_trace_note_losses(diagnostics_of(survey->trace->catalog), survey->trace->loss_remedy,
                         buffers.count);
}

static void survey_file(struct pt_survey *survey)
{
    struct pt_trace *trace = survey->trace;
    struct perf_record record;
    AUTO_FREE struct map reached = {0};

    while (perf_file_next(&survey->file, &record))
        take_record(survey, &record);
    perf_file_note_end(&survey->file, diagnostics_of(trace->catalog));
    pt_trace_note_lost_records(diagnostics_of(trace->catalog), survey->lost_records);
    if (survey->samples)
        diagnostics_warn(diagnostics_of(trace->catalog), "perf-samples-unshown",
                         "the trace is shown, and not the file's {count} sample{}; pick their "
                         "event with --perf-event",
                         survey->samples, units_plural(survey->samples));

    put_losses_in_buffers(survey);
    vector_each(portion, &survey->portions)
        add_portion(survey, *portion, &reached);
    if (survey->has_snapshots)
        trace->loss_remedy = "the ring was overwritten between snapshots: take them more often, or "
                             "give perf record a larger one with -m,SIZE";
    note_last_losses(survey, &reached);

    trace->machine.header = survey->file.header;
    survey->file.header = (struct perf_header){0};
    while (perf_order_next(&survey->order, UINT64_MAX, &record))
        pt_machine_take(&trace->machine, &record);
}

static struct pt_trace *load(const struct format_input *input, struct error *error)
{
    struct pt_survey survey = {0};

    if (perf_file_open(&survey.file, input->descriptor, input->size, input->path, error)) {
        survey.trace = pt_trace_for_file(input);
        survey.trace->loss_remedy =
            "give perf record a larger AUX area with -m,SIZE, or --snapshot";
        survey_file(&survey);
    }
    perf_file_close(&survey.file);
    perf_order_free(&survey.order);
    vector_free(&survey.portions);
    vector_free(&survey.losses);
    return survey.trace;
}

static bool names_trace(const struct perf_header *header, struct bytes info, const char *wanted)
{
    perf_word(&info);
    uint64_t pmu_type = perf_word(&info);

    for (size_t i = 0; i < header->events.count; i++) {
        if (header->events.items[i]->type == pmu_type &&
            perf_header_event_matches(header, i, wanted))
            return true;
    }
    return perf_event_name_matches("intel_pt//", wanted);
}

/* Whether it has a trace, and --perf-event asks for nothing else. */
static bool has_wanted_pt(const struct format_input *input)
{
    const struct event_settings *settings = input->settings;
    struct perf_file file;
    struct perf_record record;
    bool is_found = false;

    if (perf_file_open(&file, input->descriptor, input->size, input->path, IGNORED_ERROR)) {
        for (int i = 0; !is_found && i < FURTHEST_INFO && perf_file_next(&file, &record) &&
                        record.type != PERF_RECORD_SAMPLE;
             i++)
            is_found = is_pt_info(&record);
    }
    if (is_found && settings->event)
        is_found = names_trace(&file.header, record.body, settings->event);
    perf_file_close(&file);
    return is_found;
}

static struct stream *open_perf(const struct format_input *input, struct error *error)
{
    const struct event_settings *settings = input->settings;

    if (settings->event && !has_wanted_pt(input)) {
        error_set(error, ERROR_MALFORMED, "%s: %s is not its Intel PT trace", input->path,
                  settings->event);
        error_advise(error, "leave out --input-format");
        return NULL;
    }
    return pt_trace_decode(load(input, error), error);
}

static bool dump_perf(const struct format_input *input, FILE *output, struct error *error)
{
    return pt_trace_list(load(input, error), output);
}

const struct format pt_perf_format = {
    .name = "perf-pt",
    .options = event_options,
    .settings_size = sizeof(struct event_settings),
    .recognise = perf_file_recognise,
    .confirm = has_wanted_pt,
    .open = open_perf,
    .dump = dump_perf,
};
