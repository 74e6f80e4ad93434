/*
 * sonde's own recordings, with any missing names filled in from binaries that can be found. One
 * that holds raw bytes goes to its source's decoder.
 */
#include "decode/native/late_names.h"
#include "decode/table.h"
#include "file/raw.h"
#include "file/reader.h"
#include "os/files.h"

static bool recognise_native(struct bytes start)
{
    return index_recognise(start.next, bytes_left(&start));
}

static bool is_other_build(const struct image *image, const struct module *module)
{
    return image->elf && module->path && module->build_id.size &&
           strcmp(path_base(image->path), path_base(module->path)) == 0 &&
           !build_id_equal(&image->build_id, &module->build_id);
}

static void warn_of_unused_binaries(struct catalog *catalog, const struct image_cache *images)
{
    vector_each(given, &images->given) {
        const struct image *image = *given;
        bool is_used = !image->elf;
        bool is_rebuilt = false;

        vector_each(module, &catalog->modules) {
            is_used = is_used || !module->build_id.size ||
                      build_id_equal(&image->build_id, &module->build_id);
            is_rebuilt = is_rebuilt || is_other_build(image, module);
        }
        if (!is_used && catalog->modules.count)
            diagnostics_warn(diagnostics_of(catalog), "binary-unused",
                             "{path} is not {}: its build id differs, so it was not used",
                             image->path, is_rebuilt ? "the build that ran" : "in this recording");
    }
}

/* A recording of raw bytes, as its source's decoder needs it. */
struct decoding {
    struct stream stream;
    struct stream *reader;  /* owns the catalog, and gives any tracks that were stored as events */
    struct stream *decoded; /* null before it is opened */
    bool has_decoded_all;
    struct sink sink;
    struct sink *output;
    VECTOR(bool) is_decoded; /* by track */
    struct raw_recording recording;
    const struct raw_decoder *decoder;
};

static bool holds_raw_bytes(const struct stream *reader)
{
    vector_each(place, &reader_index(reader)->chunks) {
        if (place->header.type == CHUNK_RAW)
            return true;
    }
    return false;
}

/* The first whose source has a decoder, or else the first. */
static struct track_type *find_raw_type(const struct catalog *catalog)
{
    vector_each(type, &catalog->types) {
        if (raw_decoder_find((*type)->source))
            return *type;
    }
    return catalog->types.items[0];
}

static bool take_decoded(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct decoding *decoding = CONTAINER_OF(sink, struct decoding, sink);

    *vector_reach(&decoding->is_decoded, batch->track) = true;
    return decoding->output->take(decoding->output, batch, error);
}

/* A track has raw bytes or events, and not both. */
static bool is_stored_track(void *context, uint32_t track, uint64_t start, uint64_t end)
{
    (void)start, (void)end;
    return !*vector_reach(&((struct decoding *)context)->is_decoded, track);
}

static enum step step_decoding(struct stream *stream, struct sink *sink, struct error *error)
{
    struct decoding *decoding = CONTAINER_OF(stream, struct decoding, stream);
    if (decoding->has_decoded_all)
        return decoding->reader->step(decoding->reader, sink, error);

    decoding->output = sink;
    enum step step = decoding->decoded->step(decoding->decoded, &decoding->sink, error);
    stream->progress = decoding->decoded->progress;
    if (step != STEP_END)
        return step;

    decoding->has_decoded_all = true;
    reader_select(decoding->reader, is_stored_track, decoding);
    return STEP_BUSY;
}

static void close_decoding(struct stream *stream)
{
    struct decoding *decoding = CONTAINER_OF(stream, struct decoding, stream);

    if (decoding->decoded)
        decoding->decoded->close(decoding->decoded);
    decoding->reader->close(decoding->reader);
    vector_free(&decoding->is_decoded);
    vector_free(&decoding->recording.chunks);
    free(decoding);
}

/* Takes over the reader. */
static struct decoding *prepare_decoding(const struct format_input *input, struct stream *reader,
                                         struct error *error)
{
    struct track_type *type = find_raw_type(reader->catalog);
    const char *name = type->source;
    const struct raw_decoder *decoder = raw_decoder_find(name);
    if (!decoder) {
        error_set(error, ERROR_UNSUPPORTED, "%s holds raw %s data, which this sonde cannot decode",
                  input->path, name);
        error_advise(error, "read it with a sonde that has that source");
        reader->close(reader);
        return NULL;
    }

    int format = format_table_find(name, IGNORED_ERROR);
    struct decoding *decoding = memory_new(struct decoding);
    decoding->stream =
        (struct stream){.catalog = reader->catalog, .step = step_decoding, .close = close_decoding};
    decoding->sink.take = take_decoded;
    decoding->reader = reader;
    decoding->decoder = decoder;
    decoding->recording = (struct raw_recording){
        .catalog = reader->catalog,
        .type = type,
        .descriptor = input->descriptor,
        .path = input->path,
        .images = input->images,
        .settings = format >= 0 && input->every_setting ? input->every_setting[format] : NULL,
        .unit = input->unit,
        .wants_blocks = input->wants_blocks,
        .wants_steps = input->wants_steps,
        .shows_inlined =
            input->shows_inlined || (!input->hides_inlined &&
                                     metadata_find(metadata_of(reader->catalog), METADATA_INLINED)),
        .hides_inlined = input->hides_inlined,
        .ignores_lines = input->ignores_lines,
    };
    raw_list_chunks(&decoding->recording, reader_index(reader));
    return decoding;
}

static struct stream *open_native(const struct format_input *input, struct error *error)
{
    struct stream *reader = reader_open(input->descriptor, input->path, error);
    if (!reader)
        return NULL;

    renaming_list renamings = {0};
    warn_of_unused_binaries(reader->catalog, input->images);
    if (!late_names_find(reader->catalog, input->images,
                         input->wants_stored_events ? NULL : &renamings, error)) {
        reader->close(reader);
        return NULL;
    }
    if (!holds_raw_bytes(reader)) {
        if (input->ignores_times)
            reader_fold_calls(reader, input->is_raw);
        return late_names_apply(reader, renamings);
    }

    vector_free(&renamings);
    struct decoding *decoding = prepare_decoding(input, reader, error);
    if (!decoding)
        return NULL;

    decoding->decoded = decoding->decoder->decode(&decoding->recording, error);
    if (decoding->decoded)
        return &decoding->stream;
    close_decoding(&decoding->stream);
    return NULL;
}

static bool has_packets(const struct format_input *input)
{
    struct stream *reader = reader_open(input->descriptor, input->path, IGNORED_ERROR);
    if (!reader)
        return false;

    bool can_list =
        raw_decoder_find(find_raw_type(reader->catalog)->source) && holds_raw_bytes(reader);
    reader->close(reader);
    return can_list;
}

static bool dump_packets(const struct format_input *input, FILE *output, struct error *error)
{
    struct stream *reader = reader_open(input->descriptor, input->path, error);
    struct decoding *decoding = reader ? prepare_decoding(input, reader, error) : NULL;
    if (!decoding)
        return false;

    bool ok = decoding->decoder->dump(&decoding->recording, output, error);
    close_decoding(&decoding->stream);
    return ok;
}

const struct format native_format = {
    .name = "sonde",
    .recognise = recognise_native,
    .open = open_native,
    .dump = dump_packets,
    .has_packets = has_packets,
};
