#include "decode/pt/psb_splitter.h"

#include "base/units.h"
#include "os/files.h"

/* What a piece decodes to stays in a processor's cache until it has been passed on. */
#define SMALLEST_PIECE (6 * KIBIBYTE)

/* The longest period between PSBs is 64M. */
#define LARGEST_PIECE (80 * MEBIBYTE)

#define READ_SIZE (64 * KIBIBYTE)

/* Enough for a PSB and the status packets that follow it. */
#define OVERLAP 256

static struct bytes untaken(const struct pt_splitter *splitter)
{
    struct bytes bytes = buffer_bytes(&splitter->window);

    bytes.next += splitter->window_taken;
    return bytes;
}

static void take(struct pt_splitter *splitter, size_t size)
{
    splitter->window_taken += size;
    splitter->offset += size;
}

/* Returns false if the bytes cannot be had. */
static bool read_extent(struct pt_splitter *splitter, const struct pt_extent *extent)
{
    byte_buffer *window = &splitter->window;
    if (extent->chunk) {
        splitter->extent_taken = extent->size;
        if (!raw_read(splitter->trace->recording, extent->chunk, &splitter->chunk))
            return false;
        buffer_put(window, splitter->chunk.bytes.items, splitter->chunk.bytes.count);
        return true;
    }

    size_t size = MIN(extent->size - splitter->extent_taken, READ_SIZE);
    uint64_t offset = extent->offset + splitter->extent_taken;
    splitter->extent_taken += size;
    if (extent->descriptor < 0) {
        buffer_put(window, splitter->trace->memory.items + offset, size);
        return true;
    }

    ssize_t got = file_append_from(window, extent->descriptor, size, offset);
    if (got != (ssize_t)size)
        splitter->extent_taken = extent->size;
    return got == (ssize_t)size;
}

/* Adds to the window. Returns false at a loss, and at the end. */
static bool read_more(struct pt_splitter *splitter)
{
    if (splitter->is_at_loss || splitter->extent == splitter->buffer->extents.count)
        return false;

    vector_drop_leading(&splitter->window, splitter->window_taken);
    splitter->window_taken = 0;

    const struct pt_extent *extent = &splitter->buffer->extents.items[splitter->extent];
    splitter->is_at_loss = !read_extent(splitter, extent);
    if (splitter->extent_taken == extent->size) {
        splitter->extent_taken = 0;
        if (++splitter->extent < splitter->buffer->extents.count && extent[1].follows_loss)
            splitter->is_at_loss = true;
    }
    return true;
}

/* Finds the first PSB at or after `from`, with its overlap read. Otherwise `*at` is the end. */
static bool find_psb(struct pt_splitter *splitter, size_t from, size_t limit, size_t *at)
{
    for (bool has_more = true;; has_more = read_more(splitter)) {
        struct bytes bytes = untaken(splitter);
        size_t size = bytes_left(&bytes);
        const uint8_t *psb =
            from < size ? pt_packet_find_psb(bytes_over(bytes.next + from, size - from)) : NULL;

        *at = psb ? (size_t)(psb - bytes.next) : size;
        if (!has_more || (psb ? size - *at >= OVERLAP : size > limit))
            return psb;
        if (!psb && size > from + PT_PSB_SIZE)
            from = size - PT_PSB_SIZE;
    }
}

static bool skip_to_psb(struct pt_splitter *splitter, uint64_t *skipped)
{
    for (;;) {
        size_t at;
        bool is_found = find_psb(splitter, 0, READ_SIZE, &at);
        bool goes_on = !is_found && at > READ_SIZE;

        at -= goes_on ? PT_PSB_SIZE : 0;
        take(splitter, at);
        *skipped += at;
        if (is_found)
            return true;
        if (goes_on)
            continue;
        if (!splitter->is_at_loss)
            return false;

        splitter->is_at_loss = false;
        splitter->has_loss = true;
    }
}

bool pt_splitter_next(struct pt_splitter *splitter, struct pt_piece *piece)
{
    piece->skipped = 0;
    if (!skip_to_psb(splitter, &piece->skipped))
        return false;

    find_psb(splitter, SMALLEST_PIECE, LARGEST_PIECE, &piece->size);
    struct bytes bytes = untaken(splitter);
    piece->bytes.count = 0;
    buffer_put(&piece->bytes, bytes.next, MIN(bytes_left(&bytes), piece->size + OVERLAP));
    piece->offset = splitter->offset;
    piece->follows_loss = splitter->has_loss;

    splitter->has_loss = false;
    take(splitter, piece->size);
    return true;
}

void pt_splitter_free(struct pt_splitter *splitter)
{
    vector_free(&splitter->window);
    raw_buffer_free(&splitter->chunk);
}

uint64_t pt_piece_time(const struct pt_piece *piece)
{
    struct pt_reader reader = {.bytes = bytes_over(piece->bytes.items, MIN(piece->size, OVERLAP))};

    for (;;) {
        struct pt_packet packet = pt_packet_read(&reader);
        if (packet.type == PT_TSC)
            return packet.payload;
        if (packet.type == PT_BAD || packet.type == PT_CUT)
            return 0;
    }
}
