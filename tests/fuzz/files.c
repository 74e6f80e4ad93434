#include "os/files.h"
#include "decode/table.h"
#include "file/chunk.h"
#include "fuzz.h"
#include "input/archive.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE_AT = 8,
    PAYLOAD_CHECKSUM_AT = 12,
    HEADER_CHECKSUM_AT = CHUNK_HEADER_SIZE - 4,
    ARCHIVE_MAGIC_SIZE = 8,
};

/* Otherwise a mutation would never get past them. */
static void mend_checksums(byte_buffer *file)
{
    for (size_t at = FILE_HEADER_SIZE; at + CHUNK_HEADER_SIZE <= file->count;) {
        uint8_t *header = file->items + at;
        uint32_t size;
        uint32_t checksum;

        memcpy(&size, header + SIZE_AT, sizeof(size));
        at += CHUNK_HEADER_SIZE;
        checksum = chunk_checksum(file->items + at, MIN(size, file->count - at));
        memcpy(header + PAYLOAD_CHECKSUM_AT, &checksum, sizeof(checksum));
        checksum = chunk_checksum(header, HEADER_CHECKSUM_AT);
        memcpy(header + HEADER_CHECKSUM_AT, &checksum, sizeof(checksum));
        at += size;
    }
}

static void read_file(const struct format *format, const struct format_input *input)
{
    struct referee referee;
    struct error error;

    if (format->dump)
        format->dump(input, fuzz_nowhere(), &error);

    struct stream *stream = format->open(input, &error);
    if (!stream) {
        assert(error.cause[0]);
        return;
    }

    referee_start(&referee, stream->catalog, input->images);
    stream_drain(stream, &referee.sink, &error);
    referee_finish(&referee);
    stream->close(stream);
}

void fuzz_file(const struct format *format, struct bytes bytes)
{
    VECTOR(void *) settings = {0};
    byte_buffer file = {0};
    struct image_cache images;

    buffer_put(&file, bytes.next, bytes_left(&bytes));
    if (strcmp(format->name, "sonde") == 0)
        mend_checksums(&file);
    fuzz_load_images(&images);

    struct format_input input = {memfd_create("input", 0), file.count, "input", &images,
                                 .unit = UNITS};
    assert(file_write_all(input.descriptor, file.items, file.count));
    for (const struct format *const *each = format_table; *each; each++) {
        vector_push(&settings, memory_zeroed(1, (*each)->settings_size + 1));
        input.settings = *each == format ? *vector_last(&settings) : input.settings;
    }
    input.every_setting = settings.items;
    if (format->recognise)
        format->recognise(bytes_over(file.items, MIN(file.count, FORMAT_SNIFF_SIZE)));
    else
        format->confirm(&input);
    read_file(format, &input);

    /* Readers of totals take other paths through these. */
    input.ignores_times = true;
    if (strcmp(format->name, "sonde") == 0 || strcmp(format->name, "perf") == 0)
        read_file(format, &input);

    vector_each(each, &settings)
        free(*each);
    vector_free(&settings);
    vector_free(&file);
    image_cache_free(&images);
    close(input.descriptor);
}

static void mend_block_checksums(byte_buffer *file)
{
    uint32_t header[2]; /* size and checksum */

    for (size_t at = ARCHIVE_MAGIC_SIZE; at + sizeof(header) <= file->count; at += header[0]) {
        memcpy(header, file->items + at, sizeof(header));
        at += sizeof(header);
        header[1] = chunk_checksum(file->items + at, MIN(header[0], file->count - at));
        memcpy(file->items + at - sizeof(header), header, sizeof(header));
    }
}

/* Only the wrapping: what is inside has targets of its own. */
void fuzz_archive(struct bytes bytes)
{
    struct sidecar_files sidecars = {0};
    struct image_cache images = {0};
    struct sidecar_file profile;
    byte_buffer file = {0};
    struct error error;

    buffer_put(&file, bytes.next, bytes_left(&bytes));
    mend_block_checksums(&file);
    struct format_input input = {memfd_create("input", 0), file.count, "input", &images,
                                 .sidecars = &sidecars};
    assert(file_write_all(input.descriptor, file.items, file.count));

    if (archive_open(&input, &profile, &error))
        vector_push(&sidecars.files, profile);
    vector_each(member, &sidecars.files)
        assert(!strchr(member->name, '/'));

    sidecar_files_free(&sidecars);
    image_cache_free(&images);
    vector_free(&file);
    close(input.descriptor);
}
