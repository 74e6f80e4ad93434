/* perf.data with PT, of which tools/perf/util/intel-pt.h gives the layout. */
#include "base/units.h"
#include "perf/data_file.h"
#include "perf/event_names.h"
#include "perf/order.h"
#include "sources/pt/decode/trace.h"
#include "sources/pt/pt.h"

#define AUXTRACE_INTEL_PT 1
#define AUXTRACE_ALIGNMENT 8

/* AUXTRACE_INFO comes before the first sample, among what perf makes up at the start. */
#define FURTHEST_INFO 65536 /* records */

enum info_word {
    INFO_KIND,
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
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
    uint64_t lane;     /* its processor, or else its thread, above that */
    uint64_t position; /* in all that was ever written to the AUX area */
    uint64_t size;
    uint64_t offset; /* in the file */
};

struct survey {
    struct pt_trace *trace;
    struct perf_file file;
    struct perf_order order;
    VECTOR(struct portion) portions;
    VECTOR(struct portion) losses;
    uint64_t lost_records;
    uint64_t samples; /* of other events */
};

static bool is_pt_info(const struct perf_record *record)
{
    struct bytes body = record->body;

    return record->type == PERF_TOOL_AUXTRACE_INFO &&
           (uint32_t)perf_word(&body) == AUXTRACE_INTEL_PT;
}

static uint64_t lane_key(uint32_t cpu, uint32_t tid)
{
    return (uint64_t)(cpu == PERF_NO_ID ? tid : PERF_NO_ID) << 32 | cpu;
}

static void take_info(struct survey *survey, struct bytes body)
{
    struct pt_trace *trace = survey->trace;
    uint64_t words[INFO_WORDS];
    for (size_t i = 0; i < INFO_WORDS; i++)
        words[i] = perf_word(&body);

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

static void take_record(struct survey *survey, const struct perf_record *record)
{
    struct bytes body = record->body;
    uint64_t words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = perf_word(&body);

    if (is_pt_info(record)) {
        take_info(survey, record->body);
    } else if (record->type == PERF_TOOL_AUXTRACE && record->payload_size) {
        /* size, position, reference, index and thread, processor */
        uint64_t lane = lane_key((uint32_t)words[4], (uint32_t)(words[3] >> 32));
        vector_push(&survey->portions,
                    (struct portion){lane, words[1], record->payload_size, record->payload_offset});
    } else if (record->type == PERF_RECORD_AUX &&
               pt_trace_take_aux_flags(survey->trace->catalog, words[2])) {
        struct perf_origin origin = perf_record_origin(record);
        vector_push(&survey->losses,
                    (struct portion){(uint64_t)origin.tid << 32 | origin.cpu, words[0] + words[1]});
    } else if (record->type == PERF_RECORD_SAMPLE) {
        survey->samples++;
    } else if (record->type == PERF_RECORD_LOST) {
        survey->lost_records += words[1];
    } else if (pt_world_wants(record->type)) {
        perf_order_add(&survey->order, record);
    }
}

/* A loss names both its processor and its thread; the data tells which of them a lane is. */
static void put_losses_in_lanes(struct survey *survey)
{
    bool is_per_thread =
        survey->portions.count && (uint32_t)survey->portions.items[0].lane == PERF_NO_ID;

    vector_each(loss, &survey->losses)
        loss->lane = lane_key(is_per_thread ? PERF_NO_ID : (uint32_t)loss->lane,
                              (uint32_t)(loss->lane >> 32));
}

/* The first place in (start, end] after which data was lost; or 0. */
static uint64_t next_loss(const struct survey *survey, uint64_t lane, uint64_t start, uint64_t end)
{
    uint64_t first = 0;

    vector_each(loss, &survey->losses) {
        if (loss->lane == lane && loss->position > start && loss->position <= end)
            first = first ? MIN(first, loss->position) : loss->position;
    }
    return first;
}

/* `reached` holds where each lane's last portion ended. */
static void add_portion(struct survey *survey, struct portion portion, struct map *reached)
{
    struct pt_lane *lane =
        pt_trace_lane(survey->trace, (uint32_t)portion.lane, (uint32_t)(portion.lane >> 32));
    uint64_t end = portion.position + portion.size;
    uint64_t last_end = map_get(reached, portion.lane);
    uint64_t overlap = last_end > portion.position ? last_end - portion.position : 0;
    bool is_lost = lane->extents.count && last_end < portion.position;

    /* Either perf padded the last one, or two snapshots of a ring hold some of the same bytes. */
    if (overlap && overlap < AUXTRACE_ALIGNMENT) {
        struct pt_extent *last = vector_last(&lane->extents);
        last->size -= MIN(overlap, last->size);
        is_lost = next_loss(survey, portion.lane, portion.position - 1, portion.position);
    } else if (overlap && overlap <= portion.size) {
        portion.position += overlap;
        portion.offset += overlap;
    } else {
        is_lost = is_lost || overlap ||
                  next_loss(survey, portion.lane, portion.position - 1, portion.position);
    }

    while (portion.position < end) {
        uint64_t loss = next_loss(survey, portion.lane, portion.position, end);
        bool is_inside = loss && end - loss >= AUXTRACE_ALIGNMENT;
        uint64_t size = (is_inside ? loss : end) - portion.position;

        vector_push(&lane->extents, (struct pt_extent){NULL, survey->file.descriptor,
                                                       portion.offset, size, is_lost});
        portion.position += size;
        portion.offset += size;
        is_lost = true;
    }
    if (end && lane->extents.count)
        map_put(reached, portion.lane, end);
}

/* The losses that no bytes follow: one at most in each lane. */
static void note_last_losses(const struct survey *survey, const struct map *reached)
{
    struct map lanes = {0};

    vector_each(loss, &survey->losses) {
        uint64_t end = map_get(reached, loss->lane);
        if (loss->position + AUXTRACE_ALIGNMENT <= end || map_get(&lanes, loss->lane))
            continue;

        /* perf's padding must not complete a packet that the loss cut. */
        map_put(&lanes, loss->lane, 1);
        if (end > loss->position) {
            struct pt_lane *lane =
                pt_trace_lane(survey->trace, (uint32_t)loss->lane, (uint32_t)(loss->lane >> 32));
            struct pt_extent *last = vector_last(&lane->extents);
            last->size -= MIN(end - loss->position, last->size);
        }
    }
    pt_trace_note_losses(survey->trace->catalog, survey->trace->loss_remedy, lanes.count);
    map_free(&lanes);
}

static void survey_file(struct survey *survey)
{
    struct pt_trace *trace = survey->trace;
    struct perf_record record;
    struct map reached = {0};

    while (perf_file_next(&survey->file, &record))
        take_record(survey, &record);
    perf_file_note_end(&survey->file, trace->catalog);
    pt_trace_note_lost_records(trace->catalog, survey->lost_records);
    if (survey->samples)
        catalog_warn(trace->catalog,
                     "the trace is shown, and not the file's %s sample%s; pick their event with "
                     "--perf-event",
                     units_count(survey->samples).text, units_plural(survey->samples));

    put_losses_in_lanes(survey);
    vector_each(portion, &survey->portions)
        add_portion(survey, *portion, &reached);
    note_last_losses(survey, &reached);
    map_free(&reached);

    trace->world.header = survey->file.header;
    survey->file.header = (struct perf_header){0};
    while (perf_order_next(&survey->order, UINT64_MAX, &record))
        pt_world_take(&trace->world, &record);
}

static struct pt_trace *load(const struct format_input *input, struct error *error)
{
    struct survey survey = {0};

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

static bool recognise_perf(struct bytes start, uint64_t file_size)
{
    (void)file_size;
    return perf_file_recognise(start);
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
    const struct perf_file_settings *settings = input->settings;
    struct perf_file file;
    struct perf_record record;
    struct error unused;
    bool is_found = false;

    if (perf_file_open(&file, input->descriptor, input->size, input->path, &unused)) {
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
    const struct perf_file_settings *settings = input->settings;

    if (settings->event && !has_wanted_pt(input)) {
        error_set(error, "%s: %s is not its Intel PT trace", input->path, settings->event);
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
    .options = perf_file_options,
    .settings_size = sizeof(struct perf_file_settings),
    .recognise = recognise_perf,
    .confirm = has_wanted_pt,
    .open = open_perf,
    .dump = dump_perf,
};
