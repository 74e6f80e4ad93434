/* See tools/perf/Documentation/perf.data-file-format.txt in the Linux source. */
#include "decode/perf/data_file.h"

#include "base/units.h"
#include "decode/perf/file_identity.h"
#include "os/files.h"

#include <zstd.h>

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define SECTION_SIZE 16

#define WINDOW_SIZE (256 * KIBIBYTE)
#define LARGEST_RECORD UINT16_MAX
#define LARGEST_SECTION (64 * MEBIBYTE)
#define MOST_IDS_SIZE (256 * MEBIBYTE)

struct section {
    uint64_t offset;
    uint64_t size;
};

bool perf_file_recognise(struct bytes start)
{
    const uint8_t *magic = bytes_take(&start, MAGIC_SIZE);
    return magic &&
           (!memcmp(magic, MAGIC, MAGIC_SIZE) || !memcmp(magic, SWAPPED_MAGIC, MAGIC_SIZE));
}

static struct section take_section(struct bytes *bytes)
{
    uint64_t offset = perf_word(bytes);
    return (struct section){offset, perf_word(bytes)};
}

/* Gives no bytes, and sets `failed`, unless the whole section can be had. */
static struct bytes load(const struct perf_file *file, struct section section, byte_buffer *buffer)
{
    bool is_sound = section.size <= LARGEST_SECTION && section.offset <= file->size &&
                    section.size <= file->size - section.offset;

    buffer->count = 0;
    vector_reserve(buffer, is_sound ? section.size + 1 : 1);
    is_sound = is_sound && file_read_at(file->descriptor, buffer->items, section.size,
                                        section.offset) == (ssize_t)section.size;
    buffer->count = is_sound ? section.size : 0;

    struct bytes bytes = buffer_bytes(buffer);
    bytes.failed = !is_sound;
    return bytes;
}

/* The header's own size for an entry is not used: Gramine leaves the ids out of it. */
static bool read_events(struct perf_file *file, struct section section)
{
    AUTO_FREE byte_buffer table = {0};
    AUTO_FREE byte_buffer ids = {0};
    struct bytes entries = load(file, section, &table);
    uint64_t ids_size = 0;

    while (bytes_left(&entries) && !entries.failed) {
        uint64_t size = perf_word(&(struct bytes){entries.next, entries.end, false}) >> 32;
        size = size ? size : PERF_ATTR_SIZE_VER0;
        const uint8_t *attributes = bytes_take(&entries, size);
        struct bytes own_ids = load(file, take_section(&entries), &ids);

        ids_size += ids.count;
        entries.failed =
            entries.failed || ids_size > MOST_IDS_SIZE ||
            !perf_header_add_event(&file->header, bytes_over(attributes, size), own_ids);
    }
    return !entries.failed && file->header.events.count;
}

static void read_features(struct perf_file *file, uint64_t present)
{
    AUTO_FREE byte_buffer buffer = {0};
    struct section entry = {file->end, SECTION_SIZE};

    for (unsigned feature = 0; feature < PERF_FEATURES; feature++) {
        if (!(present >> feature & 1))
            continue;

        struct bytes bytes = load(file, entry, &buffer);
        bytes = bytes.failed ? bytes : load(file, take_section(&bytes), &buffer);
        file->is_cut = file->is_cut || bytes.failed;
        perf_header_add_feature(&file->header, feature, bytes);
        entry.offset += SECTION_SIZE;
    }
}

static bool read_file_header(struct perf_file *file, struct bytes header)
{
    perf_word(&header);
    struct section events = take_section(&header);
    struct section data = take_section(&header);
    take_section(&header);
    uint64_t features = perf_word(&header);
    if (header.failed || data.offset > file->size || !read_events(file, events))
        return false;

    /* perf fills in the size when it ends, so a killed one leaves 0. */
    file->offset = data.offset;
    file->is_cut = !data.size || data.size > file->size - data.offset;
    file->end = file->is_cut ? file->size : data.offset + data.size;
    if (!file->is_cut)
        read_features(file, features);
    return true;
}

static void read_leading_records(struct perf_file *file)
{
    struct perf_record record;

    file->offset = PIPE_HEADER_SIZE;
    file->end = file->size;
    while (perf_file_next(file, &record) && record.type != PERF_RECORD_SAMPLE &&
           !file->has_more_packed)
        file->header_end = file->offset;

    file->offset = PIPE_HEADER_SIZE;
    file->has_more_packed = false;
    file->damage = NULL;
}

bool perf_file_open(struct perf_file *file, int descriptor, uint64_t size, const char *path,
                    struct error *error)
{
    *file = (struct perf_file){.descriptor = descriptor, .path = path, .size = size};
    file->header.recorded = file_identity_writing_time(descriptor);

    struct bytes header =
        load(file, (struct section){0, MIN(size, FILE_HEADER_SIZE)}, &file->window);
    if (!perf_file_recognise(header))
        return error_set(error, ERROR_MALFORMED, "%s is not a perf.data file", path);
    if (memcmp(bytes_take(&header, MAGIC_SIZE), MAGIC, MAGIC_SIZE) != 0) {
        error_set(error, ERROR_UNSUPPORTED, "%s was recorded on a big-endian machine", path);
        return error_advise(error, "sonde reads only little-endian perf.data");
    }

    if (perf_word(&header) == PIPE_HEADER_SIZE) {
        read_leading_records(file);
        if (file->header.events.count)
            return true;
    } else if (read_file_header(file, header)) {
        return true;
    }
    error_set(error, ERROR_MALFORMED, "%s has a cut or damaged header, which describes no event",
              path);
    return error_advise(error, "record again, and let the recorder end by itself or by Ctrl-C");
}

/* The file from the next record on: enough for any record, unless the records end sooner. */
static struct bytes look_ahead(struct perf_file *file)
{
    uint64_t left = file->end - file->offset;
    uint64_t skipped = file->offset - file->window_offset;

    if (skipped > file->window.count || file->window.count - skipped < MIN(left, LARGEST_RECORD)) {
        load(file, (struct section){file->offset, MIN(left, WINDOW_SIZE)}, &file->window);
        file->window_offset = file->offset;
        skipped = 0;
    }
    return bytes_over(file->window.items + skipped, MIN(file->window.count - skipped, left));
}

static void start_unpacking(struct perf_file *file, const struct perf_record *record)
{
    file->packed = record->body;
    file->packed_offset = record->offset;
    file->has_more_packed = true;
    if (record->type == PERF_TOOL_COMPRESSED_2) {
        uint64_t size = perf_word(&file->packed);
        file->packed.end = file->packed.next + MIN(size, bytes_left(&file->packed));
    }
}

/* All compressed records together are one zstd stream, in which a record may end anywhere. */
static void unpack_more(struct perf_file *file)
{
    byte_buffer *unpacked = &file->unpacked;

    vector_drop_leading(unpacked, file->unpacked_taken);
    file->unpacked_taken = 0;
    vector_reserve(unpacked, WINDOW_SIZE);
    if (!file->decompressor && !(file->decompressor = ZSTD_createDCtx()))
        abort();

    ZSTD_inBuffer input = {file->packed.next, bytes_left(&file->packed), 0};
    ZSTD_outBuffer output = {unpacked->items + unpacked->count, WINDOW_SIZE, 0};
    if (unpacked->count >= LARGEST_RECORD ||
        ZSTD_isError(ZSTD_decompressStream(file->decompressor, &output, &input)))
        file->damage = "compressed records are damaged";

    unpacked->count += output.pos;
    file->packed.next += input.pos;
    file->has_more_packed = input.pos < input.size || output.pos == output.size;
}

static bool next_unpacked(struct perf_file *file, struct perf_record *record)
{
    while (!file->damage) {
        size_t left = file->unpacked.count - file->unpacked_taken;
        struct bytes rest =
            bytes_over(left ? file->unpacked.items + file->unpacked_taken : NULL, left);
        if (perf_record_take(&rest, record)) {
            file->unpacked_taken += left - bytes_left(&rest);
            record->offset = file->packed_offset;
            return true;
        }
        if (!file->has_more_packed)
            break;
        unpack_more(file);
    }
    return false;
}

static void take_tool_record(struct perf_file *file, struct perf_record *record)
{
    struct bytes body = record->body;

    if (record->type == PERF_TOOL_AUXTRACE)
        record->payload_size = perf_word(&body);
    else if (record->type == PERF_TOOL_TRACING_DATA)
        record->payload_size = bytes_fixed(&body, sizeof(uint32_t));
    else if (record->type == PERF_TOOL_COMPRESSED || record->type == PERF_TOOL_COMPRESSED_2)
        start_unpacking(file, record);
}

static bool next_stored(struct perf_file *file, struct perf_record *record)
{
    struct bytes rest = look_ahead(file);
    if (!perf_record_take(&rest, record)) {
        if (file->offset < file->end)
            file->damage = bytes_left(&rest) < LARGEST_RECORD ? "the last record is not whole"
                                                              : "a record has an impossible size";
        return false;
    }

    record->offset = file->offset;
    record->payload_offset =
        file->offset + sizeof(struct perf_event_header) + bytes_left(&record->body);
    if (record->type >= PERF_TOOL_FIRST)
        take_tool_record(file, record);

    if (record->payload_size > file->end - record->payload_offset) {
        record->payload_size = file->end - record->payload_offset;
        file->is_cut = true;
    }
    file->offset = record->payload_offset + record->payload_size;
    return true;
}

bool perf_file_next(struct perf_file *file, struct perf_record *record)
{
    bool has_packed = file->has_more_packed || file->unpacked.count;
    if (!(has_packed && next_unpacked(file, record)) &&
        (file->damage || !next_stored(file, record)))
        return false;

    if (record->type >= PERF_TOOL_FIRST && record->offset >= file->header_end)
        perf_header_take(&file->header, record);
    perf_header_attribute(&file->header, record);
    return true;
}

void perf_file_note_end(const struct perf_file *file, struct diagnostics *diagnostics)
{
    if (file->damage)
        diagnostics_warn(
            diagnostics, "file-unreadable",
            "{reason}, at offset {offset:plain}; {bytes:size} from there on cannot be read",
            file->damage, file->offset, file->size - file->offset);
    else if (file->is_cut)
        diagnostics_warn(diagnostics, "file-cut",
                         "the file was cut short, or its recorder was killed; binaries cannot be "
                         "checked without the build ids at its end");
    diagnostics->is_cut = diagnostics->is_cut || file->damage || file->is_cut;
}

void perf_file_close(struct perf_file *file)
{
    ZSTD_freeDCtx(file->decompressor);
    perf_header_free(&file->header);
    vector_free(&file->window);
    vector_free(&file->unpacked);
}
