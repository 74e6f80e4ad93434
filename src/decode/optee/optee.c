/*
 * OP-TEE's function traces, ftrace-UUID.out, in the binary form that they have had since 3.22.
 *
 * A word is a call (its depth, from 1, and an address in the function) or a return (depth 0, and
 * the call's duration in nanoseconds). There are no times, so each call is placed as early as it
 * can have been: self and total times are exact, and the timeline is not.
 */
#include "base/units.h"
#include "decode/optee/preamble.h"
#include "decode/table.h"
#include "model/batcher.h"
#include "os/files.h"

#include <endian.h>

#define WORDS_A_STEP 4096
#define DEEPEST 255
#define LATEST_TIME (UINT64_C(1) << 62)

struct optee {
    struct stream stream;
    const struct format_input *input;
    struct optee_preamble preamble;
    struct symbolizer *symbolizer;
    uint64_t offset;

    uint64_t time;
    size_t depth;
    uint64_t starts[DEEPEST];
    bool is_adrift; /* since the last gap, there has been no call to tell the depth */
    uint64_t calls;
    uint64_t unnamed_calls;
    struct batcher batcher;
};

static void note_gap(struct optee *trace, uint64_t lost)
{
    diagnostics_add_gaps(diagnostics_of(trace->stream.catalog),
                         MESSAGE("optee-overflow", "OP-TEE's trace buffer overflowed"),
                         "build the application with a larger CFG_FTRACE_BUF_SIZE",
                         !trace->is_adrift, lost);
    if (!trace->is_adrift)
        batcher_add(&trace->batcher, EVENT_SKIP, SKIP_GAP, trace->time);
    trace->is_adrift = true;
}

static void push(struct optee *trace, unsigned kind, uint32_t function)
{
    trace->starts[trace->depth++] = trace->time;
    batcher_add(&trace->batcher, kind, function, trace->time);
}

static void pop_all(struct optee *trace)
{
    for (; trace->depth; trace->depth--)
        batcher_add(&trace->batcher, EVENT_POP, 0, trace->time);
}

static void take_call(struct optee *trace, size_t depth, uint64_t address)
{
    /* The calls below it went with the words that were lost. Their returns still give their time.
     */
    if (depth != trace->depth + 1) {
        pop_all(trace);
        note_gap(trace, 0);
        while (trace->depth + 1 < depth)
            push(trace, EVENT_PUSH, symbolizer_label(trace->symbolizer, "[unknown]"));
    }
    trace->is_adrift = false;

    const struct load_bias *loaded = optee_load_bias_of(&trace->preamble, address);
    uint32_t function = load_bias_find_function(loaded, trace->symbolizer, address);
    trace->calls += loaded->image != NULL;
    trace->unnamed_calls += loaded->image && !trace->stream.catalog->functions.items[function].name;
    push(trace, EVENT_ENTER, function);
}

static void take_return(struct optee *trace, uint64_t duration)
{
    if (!trace->depth) {
        note_gap(trace, 1);
        return;
    }

    uint64_t end = trace->starts[--trace->depth] + duration;
    trace->time = MIN(MAX(trace->time, end), LATEST_TIME);
    batcher_add(&trace->batcher, EVENT_LEAVE, 0, trace->time);
}

static void finish(struct optee *trace, bool ends_in_word)
{
    struct diagnostics *diagnostics = diagnostics_of(trace->stream.catalog);

    if (ends_in_word) {
        diagnostics->is_cut = true;
        diagnostics_add_gaps(diagnostics,
                             MESSAGE("optee-cut", "the file ends in the middle of a word"),
                             "copy it again", 1, 0);
    }
    if (trace->depth)
        diagnostics_warn(diagnostics, "calls-unfinished",
                         "{count:plain} call{} had not returned, and show{} no self time",
                         trace->depth, units_plural(trace->depth), trace->depth == 1 ? "s" : "");
    if (trace->unnamed_calls > trace->calls / 4)
        diagnostics_warn(
            diagnostics, "calls-unnamed",
            "{count} of {total} calls lie outside the symbols given: is that the build that ran?",
            trace->unnamed_calls, trace->calls);
    pop_all(trace);
}

static enum step step_optee(struct stream *stream, struct sink *sink, struct error *error)
{
    struct optee *trace = CONTAINER_OF(stream, struct optee, stream);
    uint64_t words[WORDS_A_STEP];
    ssize_t size = file_read_at(trace->input->descriptor, words, sizeof(words), trace->offset);
    if (size < 0) {
        error_set_system(error, "cannot read %s", trace->input->path);
        return STEP_FAILED;
    }

    batcher_begin(&trace->batcher, sink, 0, 0);
    for (size_t i = 0; i < (size_t)size / sizeof(uint64_t); i++) {
        uint64_t word = le64toh(words[i]);
        if (word >> OPTEE_VALUE_BITS)
            take_call(trace, word >> OPTEE_VALUE_BITS, word & OPTEE_VALUE_MASK);
        else
            take_return(trace, word);
    }

    bool is_last = (size_t)size < sizeof(words);
    if (is_last)
        finish(trace, (size_t)size % sizeof(uint64_t));
    trace->offset += (uint64_t)size;
    stream->progress = (double)trace->offset / (double)trace->input->size;
    if (!batcher_finish(&trace->batcher, is_last, error))
        return STEP_FAILED;
    return is_last ? STEP_END : STEP_BUSY;
}

static void close_optee(struct stream *stream)
{
    struct optee *trace = CONTAINER_OF(stream, struct optee, stream);

    symbolizer_free(trace->symbolizer);
    vector_free(&trace->preamble.modules);
    catalog_free(stream->catalog);
    free(trace);
}

static struct stream *open_optee(const struct format_input *input, struct error *error)
{
    uint8_t start[FORMAT_SNIFF_SIZE];
    ssize_t size = file_read_at(input->descriptor, start, sizeof(start), 0);
    struct optee_preamble preamble = {0};
    if (!optee_parse_preamble(bytes_over(start, (size_t)MAX(size, 0)), &preamble, error)) {
        error_prefix(error, "%s", input->path);
        return NULL;
    }

    struct catalog *catalog = catalog_create();
    struct track_type *type = catalog_add_type(
        catalog, track_type_timed(TRACK_CALLS, "calls", UNIT_NANOSECONDS, HAS_TRACE));
    struct optee *trace = memory_new(struct optee);
    trace->stream = (struct stream){.catalog = catalog, .step = step_optee, .close = close_optee};
    trace->input = input;
    trace->preamble = preamble;
    trace->offset = preamble.size;
    trace->symbolizer = symbolizer_create(catalog, input->images);

    optee_place_modules(&trace->preamble, input->images, diagnostics_of(catalog));
    catalog_add_track(catalog, (struct track){type},
                      &(struct thread){1, 1, preamble.modules.items[0].uuid});
    diagnostics_warn(diagnostics_of(catalog), "optee-no-times",
                     "OP-TEE keeps durations and no times: the figures are its own, but a timeline "
                     "shows each call as early as it can have been");
    return &trace->stream;
}

const struct format optee_format = {
    .name = "optee",
    .recognise = optee_recognise,
    .open = open_optee,
};
