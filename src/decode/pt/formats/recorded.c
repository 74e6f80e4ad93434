#include "decode/pt/formats/recorded.h"

#include "base/units.h"
#include "decode/perf/order.h"
#include "symbols/kernel.h"
#include "symbols/list.h"

#define LARGEST_CHANNEL (2 * GIBIBYTE)

void pt_recorded_describe(byte_buffer *output, const struct pt_timing *timing, bool has_no_branches,
                          const char *only_name)
{
    const uint64_t numbers[] = {
        timing->mtc_period, timing->tsc_ticks, timing->crystal_ticks, timing->nominal_ratio,
        timing->multiplier, timing->shift,     timing->zero,          has_no_branches,
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_put_varint(output, numbers[i]);
    buffer_put_text(output, only_name);
}

static void take_description(struct pt_trace *trace, struct bytes bytes)
{
    struct pt_timing *timing = &trace->timing;
    uint64_t *const numbers[] = {
        &timing->mtc_period, &timing->tsc_ticks, &timing->crystal_ticks, &timing->nominal_ratio,
        &timing->multiplier, &timing->shift,     &timing->zero,
    };

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = bytes_varint(&bytes);
    trace->has_no_branches = bytes_varint(&bytes);
    trace->only_name = bytes_text(&bytes);
    pt_timing_complete(timing);
}

/* Replaces the contents with all that can be read of a channel. */
static struct bytes read_channel(const struct raw_recording *recording, uint32_t channel,
                                 byte_buffer *contents)
{
    struct raw_buffer buffer = {0};

    contents->count = 0;
    vector_each(chunk, &recording->chunks) {
        if (chunk->channel == channel && contents->count < LARGEST_CHANNEL &&
            raw_read(recording, chunk, &buffer))
            buffer_put(contents, buffer.bytes.items, buffer.bytes.count);
    }
    raw_buffer_free(&buffer);
    return buffer_bytes(contents);
}

static void take_records(struct pt_trace *trace, struct bytes bytes)
{
    const struct perf_event_attr attributes = {.sample_type = PT_RECORD_FIELDS, .sample_id_all = 1};
    struct perf_order order = {0};
    struct perf_record record = {0};

    while (perf_record_take(&bytes, &record)) {
        record.attributes = &attributes;
        if (pt_machine_wants(record.type))
            perf_order_add(&order, &record);
    }
    while (perf_order_next(&order, UINT64_MAX, &record))
        pt_machine_take(&trace->machine, &record);
    perf_order_free(&order);
}

static void take_kernel_code(struct pt_machine *machine, struct bytes bytes)
{
    while (bytes_left(&bytes) && !bytes.failed) {
        struct pt_saved_code code = {.address = bytes_varint(&bytes)};
        struct bytes field = bytes_field(&bytes);
        buffer_put(&code.bytes, field.next, bytes_left(&field));
        vector_push(&machine->saved_code, code);
    }
}

static void assign(struct image_cache *images, const char *path, struct image *image)
{
    if (image)
        image_cache_assign(images, &(struct module){.path = (char *)path},
                           image_cache_keep(images, image));
}

static void take_sideband(struct pt_trace *trace)
{
    const struct raw_recording *recording = trace->recording;
    struct image_cache *images = recording->images;
    byte_buffer contents = {0};

    take_description(trace, read_channel(recording, PT_CHANNEL_DESCRIPTION, &contents));
    take_records(trace, read_channel(recording, PT_CHANNEL_RECORDS, &contents));
    take_kernel_code(&trace->machine, read_channel(recording, PT_CHANNEL_KERNEL_CODE, &contents));
    assign(images, "[vdso]",
           image_open_bytes(read_channel(recording, PT_CHANNEL_VDSO, &contents), "[vdso]",
                            &images->search));

    read_channel(recording, PT_CHANNEL_KERNEL_SYMBOLS, &contents);
    if (contents.count)
        assign(images, KERNEL_MODULE_PATH,
               symbol_list_parse(contents, KERNEL_MODULE_PATH, IGNORED_ERROR));
    else
        vector_free(&contents);
}

static struct pt_trace *load(const struct raw_recording *recording)
{
    struct pt_trace *trace = pt_trace_for_recording(recording);

    vector_each(chunk, &recording->chunks) {
        if (chunk->channel >= RAW_FIRST_LASTING_CHANNEL)
            continue;

        struct pt_buffer *buffer =
            pt_trace_buffer(trace, chunk->channel % PT_MOST_CPUS, PERF_NO_ID);
        bool follows_on = chunk->follows_on && buffer->extents.count &&
                          vector_last(&buffer->extents)->chunk->channel == chunk->channel;
        vector_push(&buffer->extents, (struct pt_extent){chunk, -1, 0, 1, !follows_on});
    }
    return trace;
}

struct stream *pt_recorded_decode(const struct raw_recording *recording, struct error *error)
{
    struct pt_trace *trace = load(recording);

    trace->machine.header.recorded = file_identity_writing_time(recording->descriptor);
    take_sideband(trace);
    if (!trace->machine.saved_code.count)
        pt_machine_map_given(&trace->machine, diagnostics_of(trace->catalog));
    return pt_trace_decode(trace, error);
}

bool pt_recorded_dump(const struct raw_recording *recording, FILE *output, struct error *error)
{
    (void)error;
    return pt_trace_list(load(recording), output);
}
