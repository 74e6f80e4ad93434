/* Reads the pin's bytes from a file of nothing else, or from a recording's raw chunks. */
#include "decode/coresight/playback.h"

#include "decode/coresight/decoder.h"
#include "decode/coresight/dump.h"
#include "decode/coresight/rates.h"
#include "decode/table.h"
#include "os/files.h"
#include "os/text_file.h"

#define BLOCK_SIZE MEBIBYTE

/* A larger capture is read sample by sample only if it has times, and someone wants them. */
#define LARGEST_UNTALLIED (16 * MEBIBYTE)

struct playback_settings {
    uint64_t trace_id;
    const char *cpu_hz;
};

#define SETTING(member) offsetof(struct playback_settings, member)

static const struct option_spec playback_options[] = {
    {"trace-id", 0, OPTION_COUNT, SETTING(trace_id), "N",
     "SWO: which source of a framed capture (default: the first with ITM)"},
    {"cpu-hz", 0, OPTION_TEXT, SETTING(cpu_hz), "RATE",
     "SWO: the clock that a capture's timestamps count, as in 168M"},
    {0},
};

struct playback {
    struct stream stream;
    struct swo_decoder *decoder;
    uint64_t hertz;

    const struct raw_recording *recording; /* null for a plain file */
    struct format_input file;
    uint64_t position; /* in chunks or bytes */
    struct raw_buffer buffer;
    bool has_ended;
};

static bool read_block(struct playback *playback, struct error *error)
{
    playback->buffer.bytes.count = 0;
    return file_append_from(&playback->buffer.bytes, playback->file.descriptor, BLOCK_SIZE,
                            playback->position) >= 0 ||
           error_set_system(error, "cannot read %s", playback->file.path);
}

static bool play_block(struct playback *playback, struct sink *sink, struct error *error)
{
    if (!read_block(playback, error))
        return false;

    struct segment segment = {.hertz = playback->hertz,
                              .bytes = buffer_bytes(&playback->buffer.bytes)};
    playback->position += playback->buffer.bytes.count;
    playback->has_ended = playback->buffer.bytes.count < BLOCK_SIZE;
    playback->stream.progress = (double)playback->position / (double)MAX(playback->file.size, 1);
    return swo_decoder_feed(playback->decoder, &segment, sink, error);
}

static bool play_chunk(struct playback *playback, struct sink *sink, struct error *error)
{
    const struct raw_recording *recording = playback->recording;
    playback->has_ended = !recording->chunks.count;
    if (playback->has_ended)
        return true;

    const struct raw_chunk *chunk = &recording->chunks.items[playback->position++];
    playback->has_ended = playback->position == recording->chunks.count;
    playback->stream.progress = (double)playback->position / (double)recording->chunks.count;
    bool is_whole = raw_read(recording, chunk, &playback->buffer) && chunk->follows_on;
    bool ok = is_whole || swo_decoder_break(playback->decoder, sink, error);

    struct bytes contents = buffer_bytes(&playback->buffer.bytes);
    for (struct segment segment; ok && segment_take(&contents, &segment);) {
        segment.hertz = segment.hertz ? segment.hertz : playback->hertz;
        ok = swo_decoder_feed(playback->decoder, &segment, sink, error);
    }
    if (contents.failed)
        index_note_damage(diagnostics_of(recording->catalog), chunk->place.offset, 0);
    return ok;
}

static enum step step_playback(struct stream *stream, struct sink *sink, struct error *error)
{
    struct playback *playback = CONTAINER_OF(stream, struct playback, stream);
    struct swo_decoder *decoder = playback->decoder;
    if (playback->has_ended)
        return STEP_END;

    bool ok =
        playback->recording ? play_chunk(playback, sink, error) : play_block(playback, sink, error);
    if (ok && playback->has_ended)
        ok = swo_decoder_finish(decoder, sink, error) &&
             demux_check_source(&decoder->demux, decoder->name, error);
    return ok ? STEP_BUSY : STEP_FAILED;
}

static void close_playback(struct stream *stream)
{
    struct playback *playback = CONTAINER_OF(stream, struct playback, stream);

    swo_decoder_free(playback->decoder);
    raw_buffer_free(&playback->buffer);
    if (!playback->recording)
        catalog_free(stream->catalog);
    free(playback);
}

static struct playback *create_playback(struct catalog *catalog, struct image_cache *images,
                                        const char *name)
{
    struct playback *playback = memory_new(struct playback);

    playback->stream =
        (struct stream){.catalog = catalog, .step = step_playback, .close = close_playback};
    playback->decoder = swo_decoder_create(catalog, images, name);
    return playback;
}

static bool apply_settings(struct playback *playback, const struct playback_settings *settings,
                           struct error *error)
{
    if (!settings)
        return true;

    playback->decoder->demux.trace_id = (unsigned)settings->trace_id;
    return rates_check_trace_id(settings->trace_id, error) &&
           rates_parse("--cpu-hz", settings->cpu_hz, &playback->hertz, error);
}

/* The file's start says how it is framed, and what its clock is. */
static bool look_ahead(struct playback *playback, struct error *error)
{
    struct swo_decoder *decoder = playback->decoder;
    struct diagnostics *diagnostics = diagnostics_of(decoder->catalog);
    if (!read_block(playback, error))
        return false;

    demux_settle(&decoder->demux, buffer_bytes(&playback->buffer.bytes));
    if (!decoder->demux.has_timestamps)
        swo_decoder_set_clock(decoder, UNIT_SAMPLES);
    else if (!playback->hertz)
        swo_decoder_set_clock(decoder, UNIT_TICKS);
    decoder->tallies = playback->file.size > LARGEST_UNTALLIED &&
                       (!decoder->demux.has_timestamps || playback->file.ignores_times);

    if (decoder->demux.trace_id && !decoder->demux.is_framed)
        diagnostics_warn(diagnostics, "option-unused",
                         "{path} has no TPIU frames, so --trace-id has no effect", decoder->name);
    return demux_check_source(&decoder->demux, decoder->name, error);
}

static struct stream *open_capture(const struct format_input *input, struct error *error)
{
    if (!pc_cache_choose_images(NULL, input->images, error))
        return NULL;

    struct catalog *catalog = catalog_create();
    swo_decoder_add_types(catalog, UNIT_SAMPLES);
    struct playback *playback = create_playback(catalog, input->images, input->path);

    playback->file = *input;
    playback->decoder->pc_cache.hides_inlined = input->hides_inlined;
    if (apply_settings(playback, input->settings, error) && look_ahead(playback, error))
        return &playback->stream;
    close_playback(&playback->stream);
    return NULL;
}

struct stream *playback_decode(const struct raw_recording *recording, struct error *error)
{
    if (!pc_cache_choose_images(recording->catalog, recording->images, error))
        return NULL;

    if (!catalog_find_type(recording->catalog, TRACK_SAMPLES) ||
        !catalog_find_type(recording->catalog, TRACK_INTERRUPTS))
        swo_decoder_add_types(recording->catalog, UNIT_SAMPLES);

    /* Earlier recordings do not say so themselves. */
    if (recording->catalog->phases.count)
        recording->type->capabilities |= HAS_REPETITIONS;

    /* By the name that it had when recording, a warning that was given then is not repeated. */
    struct playback *playback =
        create_playback(recording->catalog, recording->images, LIVE_CAPTURE_NAME);

    playback->recording = recording;
    playback->decoder->pc_cache.hides_inlined = recording->hides_inlined;
    if (apply_settings(playback, recording->settings, error))
        return &playback->stream;
    close_playback(&playback->stream);
    return NULL;
}

/* Closes the stream, which may be null. */
static bool list_packets(struct stream *stream, FILE *output, struct error *error)
{
    if (!stream)
        return false;

    struct itm_dump dump = itm_dump_start(output);
    enum step step = STEP_BUSY;

    CONTAINER_OF(stream, struct playback, stream)->decoder->demux.scanner.sink = &dump.sink;
    while (step == STEP_BUSY && !ferror(output))
        step = step_playback(stream, NULL, error);
    close_playback(stream);
    return step != STEP_FAILED;
}

bool playback_dump(const struct raw_recording *recording, FILE *output, struct error *error)
{
    return list_packets(playback_decode(recording, error), output, error);
}

static bool dump_capture(const struct format_input *input, FILE *output, struct error *error)
{
    return list_packets(open_capture(input, error), output, error);
}

/* Plenty of text is legal packets, but trace is never all text. */
static bool is_text(struct bytes bytes)
{
    for (const uint8_t *byte = bytes.next; byte < bytes.end; byte++) {
        if (*byte < ' ' && (*byte < '\t' || *byte > '\r'))
            return false;
    }
    return true;
}

static bool recognise_capture(struct bytes start)
{
    return !is_text(start) && !text_is_marked_wide(start) &&
           (orbflow_recognise(start) || framing_detect(start).is_recognised);
}

/* The pin's bytes as another tool saved them. They have no magic number, so try it last. */
const struct format swo_format = {
    .name = "swo",
    .options = playback_options,
    .settings_size = sizeof(struct playback_settings),
    .recognise = recognise_capture,
    .open = open_capture,
    .dump = dump_capture,
};
