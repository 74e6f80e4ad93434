/* The text that `perf script` prints. One pass finds out what it holds, and a second delivers it.
 */
#include "decode/event_option.h"
#include "decode/imported/measure.h"
#include "decode/perf/event_names.h"
#include "decode/perf_script/samples.h"
#include "decode/table.h"
#include "symbols/inlining.h"
#include "symbols/kernel.h"

#define ITEMS_A_STEP 8192
#define MOST_EVENTS 4096

/* perf sorts its samples. If time runs backwards at more than one in this many, it is no clock. */
#define RAREST_DISORDER 10

/* What the samples of one event have. */
struct script_event {
    uint64_t samples;
    uint64_t timed;
    uint64_t weighed;
    uint64_t frames;
    bool has_chains;
    bool is_chosen;
};

/* A frame of the sample that is being read. */
struct pending_frame {
    uint64_t address;
    size_t symbol; /* where its name starts among the sample's texts */
    uint32_t module;
    bool is_inlined;
};

struct perf_script {
    struct importer importer;
    struct script_scanner scanner;
    bool hides_inlined;

    text_list names; /* of the events; those in the map's keeping */
    struct string_map events_by_name;
    VECTOR(struct script_event) events;
    struct imported_measure measure;
    char *counted; /* the measure's name */
    uint64_t origin;
    uint64_t backward_steps; /* samples that are earlier than the one before */

    /* The sample that is being read. */
    bool is_wanted;
    uint32_t track;
    uint64_t time;
    uint64_t period;
    VECTOR(struct pending_frame) frames;
    byte_buffer symbols;
    id_list stack;
};

/* Samples are sure to be perf's if they have a time and an event, or have frames with names. */
static bool recognise_perf_script(struct bytes start)
{
    struct script_scanner scanner = {0};
    uint64_t fitting = 0;
    uint64_t strays = 0;
    bool is_sure = false;

    line_reader_start_on(&scanner.lines, start);
    for (enum script_item item; (item = script_next(&scanner));) {
        const struct script_frame *frame = &scanner.frame;
        bool is_sample = item == SCRIPT_SAMPLE;

        strays += item == SCRIPT_STRAY && fitting;
        fitting += item == SCRIPT_FRAME || (is_sample && scanner.header.has_time);
        is_sure |= is_sample && scanner.header.has_time && scanner.header.event &&
                   scanner.header.tid && !strchr(scanner.header.command ?: "", '[');
        is_sure |= item == SCRIPT_FRAME && frame->symbol && (frame->module || scanner.is_chained);
    }
    line_reader_free(&scanner.lines);
    return is_sure && fitting > 2 * strays;
}

static struct script_event *event_of(struct perf_script *script, const char *name)
{
    size_t index = string_map_intern(&script->events_by_name, name ? name : "") - 1;

    if (index == script->names.count)
        vector_push(&script->names, script->events_by_name.entries.items[index].key);
    if (index == MOST_EVENTS)
        importer_fail(&script->importer, ERROR_LIMIT, "it has more than %s events",
                      units_count(MOST_EVENTS).text);
    return vector_reach(&script->events, index);
}

/* What the first pass has seen, apart from the events. */
struct script_survey {
    struct script_event *event; /* of the last sample */
    uint64_t latest;
    uint64_t strays;
    uint64_t first_stray;
    bool has_modules;
    bool is_cut;
};

static void survey_sample(struct perf_script *script, struct script_survey *survey)
{
    const struct script_header *header = &script->scanner.header;

    survey->event = event_of(script, header->event);
    survey->event->samples++;
    survey->event->timed += header->has_time;
    survey->event->weighed += header->has_period;
    if (header->has_time) {
        script->backward_steps += header->time < survey->latest;
        script->origin = MIN(script->origin, header->time);
        survey->latest = header->time;
    }
}

static void survey_file(struct perf_script *script)
{
    struct script_scanner *scanner = &script->scanner;
    struct diagnostics *diagnostics = diagnostics_of(script->importer.stream.catalog);
    struct script_survey survey = {0};

    script->origin = UINT64_MAX;
    for (enum script_item item; !script->importer.failed && (item = script_next(scanner));) {
        if (item == SCRIPT_SAMPLE) {
            survey_sample(script, &survey);
        } else if (item == SCRIPT_FRAME && survey.event) {
            survey.event->frames++;
            survey.event->has_chains |= scanner->is_chained;
        } else if (item == SCRIPT_LOSS) {
            diagnostics_add_gaps(
                diagnostics,
                MESSAGE("perf-ring-full", "the kernel dropped records, because its ring was full"),
                "record with a lower -F, or more of perf's --mmap-pages", 1, scanner->lost);
        } else if (!survey.strays++) {
            survey.first_stray = scanner->lines.number;
        }

        /* A whole line would have ended in a module, like the frames before it. */
        bool has_module =
            item == SCRIPT_FRAME && (scanner->frame.module || scanner->frame.is_inlined);
        survey.is_cut = survey.has_modules && !has_module && scanner->lines.lacks_newline;
        survey.has_modules |= has_module;
    }

    diagnostics->is_cut = survey.is_cut;
    if (survey.is_cut)
        diagnostics_warn(diagnostics, "file-cut", "the text ends in the middle of a sample");
    if (survey.strays)
        diagnostics_warn(diagnostics, "script-lines-skipped",
                         "{count} line{} not part of any sample and left out, the first at line "
                         "{line}",
                         survey.strays, survey.strays == 1 ? " is" : "s are", survey.first_stray);
}

/*
 * The event of that name, or the one with the most samples. A name without modifiers will do, and
 * takes in the same event of each kind of core, as in cpu_core/cycles/ and cpu_atom/cycles/.
 */
static size_t choose_event(struct perf_script *script, const char *wanted)
{
    const struct script_event *events = script->events.items;
    size_t best = SIZE_MAX;
    if (wanted && text_list_has(&script->names, wanted))
        return importer_find_event(&script->importer, &script->names, wanted);

    for (size_t i = 0; i < script->names.count; i++) {
        AUTO_FREE char *base = perf_event_base_name(script->names.items[i]);
        if ((!wanted || strcmp(base, wanted) == 0) &&
            (best == SIZE_MAX || events[i].samples > events[best].samples))
            best = i;
    }
    return best != SIZE_MAX ? best : importer_find_event(&script->importer, &script->names, wanted);
}

static bool is_on_other_core(const char *name, const char *other)
{
    const char *event = strchr(name, '/');
    const char *other_event = strchr(other, '/');

    return text_after(name, "cpu_") && text_after(other, "cpu_") && event && other_event &&
           strcmp(event, other_event) == 0;
}

/* Marks the events that are read, and returns what they have between them. */
static struct script_event gather_events(struct perf_script *script, size_t chosen, bool is_exact)
{
    struct script_event sum = {0};

    for (size_t i = 0; i < script->events.count; i++) {
        struct script_event *event = &script->events.items[i];
        event->is_chosen =
            i == chosen ||
            (!is_exact && is_on_other_core(script->names.items[i], script->names.items[chosen]));
        if (!event->is_chosen)
            continue;

        sum.samples += event->samples;
        sum.timed += event->timed;
        sum.weighed += event->weighed;
        sum.frames += event->frames;
        sum.has_chains |= event->has_chains;
    }
    return sum;
}

/* One step back may be where two texts were joined. */
static bool check_clock(struct perf_script *script, uint64_t samples)
{
    if (script->backward_steps <= MAX(samples / RAREST_DISORDER, 1))
        return true;

    diagnostics_warn(diagnostics_of(script->importer.stream.catalog), "script-times-unordered",
                     "time runs backwards at {count} of {total} samples, so there is no timeline; "
                     "print them without --deltatime",
                     script->backward_steps, samples);
    return false;
}

static void describe_samples(struct perf_script *script, const char *wanted)
{
    struct importer *importer = &script->importer;
    size_t chosen = choose_event(script, wanted);
    const char *name = script->names.items[chosen];
    struct script_event sum = gather_events(script, chosen, wanted && strcmp(wanted, name) == 0);
    uint64_t samples = 0;

    if (!sum.frames && !importer->failed) {
        importer_fail(importer, ERROR_UNSUPPORTED, "its samples do not say where they were taken");
        error_advise(&importer->error, "print them with `perf script -F +ip,+sym,+dso`");
    }

    script->counted = perf_event_base_name(name);
    script->measure = measure_find(script->counted, "");
    script->measure.scale = 1;
    if (sum.weighed == sum.samples)
        measure_weigh_samples(&script->measure, importer);
    if (*name)
        metadata_set(metadata_of(importer->stream.catalog), METADATA_EVENT, "{name}", name);

    if (!script->hides_inlined)
        inlining_declare(importer->stream.catalog);

    vector_each(event, &script->events)
        samples += event->samples;
    importer->type->capabilities =
        (sum.has_chains ? HAS_STACKS : 0) |
        (sum.timed == sum.samples && check_clock(script, samples) ? HAS_TIMELINE : 0);
    if (!wanted && sum.samples < samples)
        importer_tell_of_events(importer, &script->names, chosen);
}

static void begin_sample(struct perf_script *script)
{
    const struct script_header *header = &script->scanner.header;
    struct importer *importer = &script->importer;

    script->frames.count = script->symbols.count = 0;
    script->is_wanted = event_of(script, header->event)->is_chosen;
    if (!script->is_wanted)
        return;

    script->track =
        importer_track(importer, &(struct thread){header->pid, header->tid, header->command});
    script->time = importer->type->capabilities & HAS_TIMELINE
                       ? header->time - MIN(header->time, script->origin)
                       : 0;
    script->period = importer->type->weight_unit == UNIT_SAMPLES ? 1 : header->period;
}

static void add_frame(struct perf_script *script)
{
    const struct script_frame *frame = &script->scanner.frame;
    const char *symbol = frame->symbol ? frame->symbol : "";
    struct module module = {frame->module};
    if (!script->is_wanted || !importer_check_depth(&script->importer, script->frames.count + 1))
        return;

    if (module.path && text_after(module.path, "[kernel.kallsyms]"))
        module.path = KERNEL_MODULE_PATH;
    else if (module.path && strcmp(module.path, IMPORTER_UNKNOWN) == 0)
        module.path = NULL;

    vector_push(&script->frames, (struct pending_frame){frame->address, script->symbols.count,
                                                        importer_module(&script->importer, &module),
                                                        frame->is_inlined});
    buffer_put(&script->symbols, symbol, strnlen(symbol, IMPORTER_LONGEST_NAME + 1));
    vector_push(&script->symbols, '\0');
}

/* An inlined function comes before the one that holds it, at the same address and with no module.
 */
static void name_frames(struct perf_script *script)
{
    struct pending_frame *frames = script->frames.items;
    size_t count = script->frames.count;

    for (size_t i = count; i-- > 0;) {
        bool has_holder = i + 1 < count && frames[i + 1].address == frames[i].address;
        frames[i].is_inlined = frames[i].is_inlined && has_holder;
        frames[i].module = frames[i].is_inlined ? frames[i + 1].module : frames[i].module;
    }

    script->stack.count = 0;
    vector_each(frame, &script->frames) {
        char *name = (char *)script->symbols.items + frame->symbol;
        struct function function = {*name ? name : NULL, frame->module, *name ? 0 : frame->address};

        if (!frame->is_inlined || !script->hides_inlined)
            vector_push(&script->stack, importer_function(&script->importer, &function));
    }
}

static void end_sample(struct perf_script *script)
{
    struct importer *importer = &script->importer;
    if (!script->is_wanted)
        return;

    name_frames(script);
    importer->watermark = script->backward_steps ? 0 : script->time;
    importer_set_stack(importer, script->track, script->time, &script->stack);
    importer_put_samples(importer, 1, script->period);
    script->is_wanted = false;
}

static enum step step_perf_script(struct stream *stream, struct sink *sink, struct error *error)
{
    struct perf_script *script = CONTAINER_OF(stream, struct perf_script, importer.stream);
    enum script_item item = SCRIPT_STRAY;

    importer_begin_step(&script->importer, sink);
    for (size_t i = 0; i < ITEMS_A_STEP && item != SCRIPT_END; i++) {
        item = script_next(&script->scanner);
        if (item == SCRIPT_END && diagnostics_of(stream->catalog)->is_cut)
            break;

        /* A last line that is cut may be no frame, but still shows that the sample before is whole.
         */
        if (item == SCRIPT_SAMPLE || item == SCRIPT_END ||
            (item == SCRIPT_STRAY && !script->scanner.is_in_sample))
            end_sample(script);
        if (item == SCRIPT_SAMPLE)
            begin_sample(script);
        else if (item == SCRIPT_FRAME)
            add_frame(script);
    }
    if (!line_reader_check(&script->scanner.lines, error))
        return STEP_FAILED;

    stream->progress = line_reader_progress(&script->scanner.lines);
    return importer_end_step(&script->importer, item == SCRIPT_END, error);
}

static void close_perf_script(struct stream *stream)
{
    struct perf_script *script = CONTAINER_OF(stream, struct perf_script, importer.stream);

    importer_free(&script->importer);
    line_reader_free(&script->scanner.lines);
    string_map_free(&script->events_by_name);
    vector_free(&script->names);
    vector_free(&script->events);
    vector_free(&script->frames);
    vector_free(&script->symbols);
    vector_free(&script->stack);
    free(script->counted);
    free(script);
}

static struct stream *open_perf_script(const struct format_input *input, struct error *error)
{
    const struct event_settings *settings = input->settings;
    struct perf_script *script = memory_new(struct perf_script);
    struct importer *importer = &script->importer;

    importer_start(importer, "perf-script", input->path);
    importer->stream.step = step_perf_script;
    importer->stream.close = close_perf_script;
    script->hides_inlined = input->hides_inlined;

    line_reader_start(&script->scanner.lines, input);
    survey_file(script);
    if (!line_reader_check(&script->scanner.lines, &importer->error))
        importer->failed = true;
    else if (!script->events.count)
        importer_fail(importer, ERROR_MALFORMED, "it has no samples as `perf script` prints them");
    else
        describe_samples(script, settings->event);

    line_reader_free(&script->scanner.lines);
    script->scanner = (struct script_scanner){0};
    line_reader_start(&script->scanner.lines, input);
    return importer_open(importer, error);
}

const struct format perf_script_format = {
    .name = "perf-script",
    .options = event_options,
    .settings_size = sizeof(struct event_settings),
    .recognise = recognise_perf_script,
    .open = open_perf_script,
};
