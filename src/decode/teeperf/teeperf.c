/* TEE-perf's logs. */
#include "decode/table.h"
#include "decode/teeperf/records.h"
#include "os/files.h"

/* Few enough that the records and their events stay in a processor's cache. */
#define RECORDS_A_STEP 4096

struct teeperf {
    struct stream stream;
    const struct format_input *input;
    struct teeperf_header header;
    struct teeperf_decoder *decoder;
    uint64_t usable;
    uint64_t done;
    uint64_t words[RECORDS_A_STEP * TEEPERF_LONG_RECORD / sizeof(uint64_t)];
};

static enum step step_teeperf(struct stream *stream, struct sink *sink, struct error *error)
{
    struct teeperf *log = CONTAINER_OF(stream, struct teeperf, stream);
    size_t record_size = log->header.record_size;
    size_t count = MIN(log->usable - log->done, RECORDS_A_STEP);
    if (!count)
        return teeperf_finish(log->decoder, sink, error) ? STEP_END : STEP_FAILED;

    if (file_read_at(log->input->descriptor, log->words, count * record_size,
                     TEEPERF_HEADER_SIZE + log->done * record_size) !=
        (ssize_t)(count * record_size)) {
        error_set(error, ERROR_SYSTEM, "cannot read all of %s", log->input->path);
        error_advise(error, "wait until nothing is writing it");
        return STEP_FAILED;
    }

    log->done += count;
    stream->progress = (double)log->done / (double)log->usable;
    return teeperf_decode(log->decoder, log->words, count, sink, error) ? STEP_BUSY : STEP_FAILED;
}

static void close_teeperf(struct stream *stream)
{
    struct teeperf *log = CONTAINER_OF(stream, struct teeperf, stream);

    teeperf_decoder_free(log->decoder);
    catalog_free(stream->catalog);
    free(log);
}

/* What lies beyond the claimed slots is left from an earlier run. */
static uint64_t count_usable(const struct teeperf_header *header, uint64_t file_size,
                             struct diagnostics *diagnostics)
{
    uint64_t capacity = (header->size - TEEPERF_HEADER_SIZE) / header->record_size;
    uint64_t present = (file_size - TEEPERF_HEADER_SIZE) / header->record_size;
    uint64_t written = MIN(header->claimed, capacity);

    if (header->claimed > capacity)
        diagnostics_add_gaps(
            diagnostics, MESSAGE("teeperf-log-full", "the log filled up before the program ended"),
            "give TEE-perf's timer a larger size, or use `sonde record calls`", 1,
            header->claimed - capacity);
    if (present < written) {
        diagnostics->is_cut = true;
        diagnostics_add_gaps(diagnostics,
                             MESSAGE("teeperf-cut", "the file is shorter than its header says"),
                             "copy it again", 1, written - present);
    }
    if (!header->claimed)
        diagnostics_warn(diagnostics, "teeperf-empty",
                         "the log is empty: the program had no probes, or did not find the log");
    return MIN(written, present);
}

static struct stream *open_teeperf(const struct format_input *input, struct error *error)
{
    uint8_t start[TEEPERF_HEADER_SIZE];
    ssize_t size = file_read_at(input->descriptor, start, sizeof(start), 0);
    struct teeperf_header header;
    if (!teeperf_parse_header(bytes_over(start, (size_t)MAX(size, 0)), &header, error)) {
        error_prefix(error, "%s", input->path);
        return NULL;
    }

    struct catalog *catalog = catalog_create();
    catalog_add_type(catalog, track_type_timed(TRACK_CALLS, "calls", UNIT_TICKS, HAS_TRACE));
    struct teeperf *log = memory_new(struct teeperf);
    log->stream = (struct stream){.catalog = catalog, .step = step_teeperf, .close = close_teeperf};
    log->input = input;
    log->header = header;
    log->usable = count_usable(&header, input->size, diagnostics_of(catalog));
    log->decoder = teeperf_decoder_create(&header, catalog, input->images);
    metadata_set(metadata_of(catalog), METADATA_CLOCK,
                 "TEE-perf's counter: turns of a loop, at no known rate");
    return &log->stream;
}

const struct format teeperf_format = {
    .name = "teeperf",
    .recognise = teeperf_recognise,
    .open = open_teeperf,
};
