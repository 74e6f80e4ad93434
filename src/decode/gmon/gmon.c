/* gmon.out: a histogram of sampled addresses, and a count of the calls along each arc. */
#include "decode/gmon/binary.h"
#include "decode/gmon/paths.h"
#include "decode/table.h"
#include "decode/whole_file.h"
#include "os/files.h"

#include <inttypes.h>

#define LONGEST_HEADER 64

struct gmon {
    struct stream stream;
    struct credits credits;
    size_t function_count; /* before a filter adds any */
    bool has_ended;
};

static bool load(const struct format_input *input, byte_buffer *contents, struct gmon_file *file,
                 struct error *error)
{
    if (!whole_file_load(input, contents, error))
        return false;
    if (gmon_parse(buffer_bytes(contents), file))
        return true;

    error_set(error, ERROR_MALFORMED,
              "%s is cut or damaged: it fits none of the layouts of gmon.out", input->path);
    return error_advise(error, "a program writes it only when it exits normally; run it again");
}

static enum step step_gmon(struct stream *stream, struct sink *sink, struct error *error)
{
    struct gmon *gmon = CONTAINER_OF(stream, struct gmon, stream);
    bool ok =
        gmon->has_ended || gmon_paths_deliver(&gmon->credits, gmon->function_count, sink, error);

    gmon->has_ended = true;
    return ok ? STEP_END : STEP_FAILED;
}

static void close_gmon(struct stream *stream)
{
    struct gmon *gmon = CONTAINER_OF(stream, struct gmon, stream);

    credits_free(&gmon->credits);
    catalog_free(stream->catalog);
    free(gmon);
}

static struct catalog *describe(const struct gmon_file *file, const struct format_input *input)
{
    struct catalog *catalog = catalog_create();
    struct track_type *type = catalog_add_type(catalog, track_type_sampled("gmon", HAS_MASKABLE));
    bool has_rates = file->histograms.count;

    if (file->arcs.count)
        type->capabilities |= HAS_CALL_COUNTS | HAS_STACKS | HAS_ESTIMATES;
    vector_each(histogram, &file->histograms)
        has_rates = has_rates && histogram->rate;
    if (has_rates) {
        type->weight_unit = UNIT_NANOSECONDS;
        metadata_set(metadata_of(catalog), METADATA_RATE, "{hertz} Hz",
                     file->histograms.items[0].rate);
    }
    metadata_set(metadata_of(catalog), METADATA_LAYOUT, "{name}, {bits:plain}-bit, {endian}-endian",
                 gmon_layout_name(file->layout), 8 * file->word_size,
                 file->is_big_endian ? "big" : "little");
    catalog_add_track(catalog, (struct track){type}, &(struct thread){0});

    diagnostics_of(catalog)->is_cut = file->sound_size < input->size;
    if (diagnostics_of(catalog)->is_cut)
        diagnostics_warn(diagnostics_of(catalog), "file-cut",
                         "the record at offset {offset:plain} is cut or unknown, so the last "
                         "{bytes:size} are left out",
                         file->sound_size, input->size - file->sound_size);
    if (file->has_blocks)
        diagnostics_warn(diagnostics_of(catalog), "gmon-blocks-unshown",
                         "its basic-block counts are not shown");
    if (!input->images->given.count)
        diagnostics_warn(diagnostics_of(catalog), "gmon-no-symbols",
                         "gmon.out holds no names: pass the program with --elf, or its `nm` "
                         "listing with --symbols");
    return catalog;
}

static struct stream *open_gmon(const struct format_input *input, struct error *error)
{
    AUTO_FREE byte_buffer contents = {0};
    struct gmon_file file = {0};
    struct catalog *catalog = load(input, &contents, &file, error) ? describe(&file, input) : NULL;
    struct gmon *gmon = NULL;

    if (catalog &&
        binary_match(&file, input->path, input->images, diagnostics_of(catalog), error)) {
        gmon = memory_new(struct gmon);
        gmon->stream = (struct stream){.catalog = catalog, .step = step_gmon, .close = close_gmon};
        credit_file(&file, catalog, input->images, &gmon->credits);
        gmon->function_count = catalog->functions.count;
    } else {
        catalog_free(catalog);
    }
    gmon_file_free(&file);
    return gmon ? &gmon->stream : NULL;
}

static void dump_histogram(const struct gmon_histogram *histogram, const uint8_t *start,
                           FILE *output)
{
    fprintf(output,
            "%" PRIu64 " histogram low=0x%" PRIx64 " high=0x%" PRIx64 " bins=%" PRIu32
            " rate=%" PRIu32 "\n",
            histogram->offset, histogram->low, histogram->high, histogram->bin_count,
            histogram->rate);

    for (size_t i = 0; i < histogram->bin_count; i++) {
        if (gmon_bin(histogram, i))
            fprintf(output, "%td bin address=0x%" PRIx64 " count=%" PRIu32 "\n",
                    histogram->bins + 2 * i - start, gmon_bin_start(histogram, i),
                    gmon_bin(histogram, i));
    }
}

static bool dump_gmon(const struct format_input *input, FILE *output, struct error *error)
{
    AUTO_FREE byte_buffer contents = {0};
    struct gmon_file file = {0};
    bool ok = load(input, &contents, &file, error);

    vector_each(histogram, &file.histograms)
        dump_histogram(histogram, contents.items, output);
    vector_each(arc, &file.arcs)
        fprintf(output, "%" PRIu64 " arc from=0x%" PRIx64 " to=0x%" PRIx64 " count=%" PRIu64 "\n",
                arc->offset, arc->from, arc->to, arc->count);
    if (ok && file.sound_size < input->size)
        ok = error_set(error, ERROR_MALFORMED,
                       "%s: the record at offset %" PRIu64 " is cut or unknown", input->path,
                       file.sound_size);

    gmon_file_free(&file);
    return ok;
}

static bool has_header(const struct format_input *input)
{
    uint8_t start[LONGEST_HEADER];
    ssize_t size = file_read_at(input->descriptor, start, sizeof(start), 0);

    return size > 0 && gmon_recognise(bytes_over(start, (size_t)size), input->size);
}

const struct format gmon_format = {
    .name = "gmon",
    .confirm = has_header,
    .open = open_gmon,
    .dump = dump_gmon,
};
