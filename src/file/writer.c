#include "file/writer.h"

#include "base/units.h"
#include "os/files.h"

#include <errno.h>

/* Kept back from the limit, for the last gaps and the end chunk. */
#define ROOM_TO_END 2048

#define COPY_SIZE (64U << 10)
#define SLICE_SIZE (16U << 10)

static bool write_bytes(const struct writer *writer, const uint8_t *data, size_t size)
{
    const struct yield_hook *hook = writer->sink.yield_hook;
    size_t slice = yield_hook_is_set(hook) ? SLICE_SIZE : size;

    for (size_t done = 0; done < size; done += slice) {
        yield_hook_run(hook);
        if (!file_write_all(writer->descriptor, data + done, MIN(slice, size - done)))
            return false;
    }
    return true;
}

static bool write_pending(struct writer *writer, struct error *error)
{
    size_t size = writer->pending.count;
    writer->pending.count = 0;

    if (writer->is_broken)
        return error_set(error, ERROR_SYSTEM, "cannot go on writing %s", writer->path);
    if (write_bytes(writer, writer->pending.items, size)) {
        writer->size += size;
        return true;
    }

    writer->is_broken = true;
    error_set_system(error, "cannot write %s", writer->path);
    if (error->code == ERROR_NO_SPACE)
        error_advise(error, "make room or use -o; --max-size, --ring and --summary bound the size");
    return false;
}

static void put_entries(struct writer *writer, enum chunk_type type, const byte_buffer *entries)
{
    AUTO_FREE byte_buffer payload = {0};
    if (!entries->count)
        return;

    section_put(&writer->codec, &payload, entries->items, entries->count, SECTION_REPETITIVE);
    chunk_put(&writer->pending, &(struct chunk_header){.type = type}, &payload);
}

static void put_catalog(struct writer *writer, struct catalog *catalog, struct catalog_mark *mark)
{
    for (bool more = true; more;) {
        AUTO_FREE byte_buffer entries = {0};
        AUTO_FREE byte_buffer addresses = {0};

        more = catalog_encode(catalog, mark, &entries, &addresses);
        put_entries(writer, CHUNK_ADDRESSES, &addresses);
        put_entries(writer, CHUNK_CATALOG, &entries);
    }
}

/* Writes the new catalog entries and the chunk, if any: both, or with too little room neither. */
static bool write_within_limit(struct writer *writer, const struct chunk_header *header,
                               const byte_buffer *payload, struct error *error)
{
    struct catalog_mark mark = writer->mark;

    put_catalog(writer, writer->catalog, &mark);
    if (header)
        chunk_put(&writer->pending, header, payload);

    if (writer->limit && writer->size + writer->pending.count + ROOM_TO_END > writer->limit)
        writer->is_full = true;
    if (writer->is_full) {
        writer->pending.count = 0;
        return error_set(error, ERROR_LIMIT, "%s has reached %s", writer->path,
                         units_size(writer->limit).text);
    }

    writer->mark = mark;
    if (!write_pending(writer, error))
        return false;
    writer->event_count += header ? header->count : 0;
    return true;
}

static bool take_chunk(struct chunk_sink *sink, const struct chunk_header *header,
                       const byte_buffer *payload, struct error *error)
{
    return write_within_limit(CONTAINER_OF(sink, struct writer, sink), header, payload, error);
}

bool writer_begin(struct writer *writer, int descriptor, const char *path, struct catalog *catalog,
                  struct error *error)
{
    *writer = (struct writer){
        .sink.take = take_chunk,
        .descriptor = descriptor,
        .path = path,
        .catalog = catalog,
    };
    buffer_put(&writer->pending, FILE_MAGIC, FILE_MAGIC_SIZE);
    buffer_put_fixed(&writer->pending, FORMAT_VERSION, FILE_HEADER_SIZE - FILE_MAGIC_SIZE);
    put_catalog(writer, catalog, &writer->mark);
    return write_pending(writer, error);
}

void writer_yield_to(struct writer *writer, const struct yield_hook *hook)
{
    writer->sink.yield_hook = hook;
    writer->codec.yield_hook = hook;
}

bool writer_branch(struct writer *writer, int descriptor, const char *path,
                   const struct writer *original, struct error *error)
{
    uint8_t block[COPY_SIZE];

    *writer = (struct writer){
        .sink.take = take_chunk,
        .descriptor = descriptor,
        .path = path,
        .catalog = original->catalog,
        .mark = original->mark,
        .size = original->size,
        .event_count = original->event_count,
    };
    writer_yield_to(writer, original->sink.yield_hook);

    for (uint64_t offset = 0; offset < original->size;) {
        ssize_t got = file_read_at(original->descriptor, block, sizeof(block), offset);
        if (got <= 0 || !write_bytes(writer, block, (size_t)got))
            return error_set_system(error, "cannot write %s", path);
        offset += (uint64_t)got;
    }
    return true;
}

bool writer_add_gap(struct writer *writer, struct message cause, const char *remedy, uint64_t lost,
                    struct error *error)
{
    struct catalog *own = catalog_create();

    diagnostics_add_gaps(diagnostics_of(own), cause, remedy, 1, lost);
    put_catalog(writer, own, &(struct catalog_mark){0});
    catalog_free(own);
    return write_pending(writer, error);
}

bool writer_sync(struct writer *writer, struct error *error)
{
    return write_within_limit(writer, NULL, NULL, error);
}

bool writer_end(struct writer *writer, struct error *error)
{
    if (!writer_sync(writer, error) &&
        (!writer->is_full ||
         !writer_add_gap(
             writer,
             MESSAGE("max-size", "the recording reached --max-size before the program ended"),
             "raise --max-size, or keep the end of the run with --ring", 0, error)))
        return false;

    chunk_put(&writer->pending, &(struct chunk_header){.type = CHUNK_END}, &(byte_buffer){0});
    return write_pending(writer, error);
}

void writer_free(struct writer *writer)
{
    section_codec_free(&writer->codec);
    vector_free(&writer->pending);
}
