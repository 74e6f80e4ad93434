#include "recording/index.h"

#include "base/files.h"
#include "base/units.h"
#include "recording/catalog_codec.h"
#include "recording/section.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SEARCH_SIZE 65536

bool index_recognise(const uint8_t *start, size_t size)
{
    return size && memcmp(start, FILE_MAGIC, MIN(size, FILE_MAGIC_SIZE)) == 0;
}

void index_note_damage(struct catalog *catalog, uint64_t offset, uint64_t lost)
{
    catalog_add_gaps(catalog, "part of the file is damaged", "copy it again, or record again", 1,
                     lost);
    catalog_warn(catalog, "the chunk at offset %" PRIu64 " is damaged, and was skipped", offset);
}

bool index_read_payload(int descriptor, const struct chunk_place *place, byte_buffer *payload)
{
    size_t size = place->header.size;

    payload->count = 0;
    vector_reserve(payload, size);
    payload->count = size;
    return file_read_at(descriptor, payload->items, size, place->offset + CHUNK_HEADER_SIZE) ==
               (ssize_t)size &&
           chunk_checksum(payload->items, size) == place->header.checksum;
}

static bool read_header(int descriptor, struct chunk_place *place)
{
    uint8_t data[CHUNK_HEADER_SIZE];

    return file_read_at(descriptor, data, sizeof(data), place->offset) == sizeof(data) &&
           chunk_parse_header(data, &place->header);
}

/* Returns the offset of the first sound header after a damaged one, or 0. */
static uint64_t find_next_header(int descriptor, uint64_t damaged)
{
    uint8_t window[SEARCH_SIZE];
    struct chunk_header header;

    for (uint64_t offset = damaged + 1;;) {
        ssize_t size = file_read_at(descriptor, window, sizeof(window), offset);
        if (size < CHUNK_HEADER_SIZE)
            return 0;

        size_t starts = (size_t)size - CHUNK_HEADER_SIZE + 1;
        for (size_t i = 0; i < starts; i++) {
            if (chunk_parse_header(window + i, &header))
                return offset + i;
        }
        offset += starts;
    }
}

static bool check_version(int descriptor, const char *path, struct error *error)
{
    uint8_t data[FILE_HEADER_SIZE];
    ssize_t size = file_read_at(descriptor, data, sizeof(data), 0);
    if (size < 0)
        return error_set_system(error, "cannot read %s", path);
    if (!index_recognise(data, (size_t)size))
        return error_set(error, "%s is not a sonde recording", path);

    struct bytes bytes = bytes_over(data, (size_t)size);
    bytes_take(&bytes, FILE_MAGIC_SIZE);
    uint64_t version = bytes_fixed(&bytes, FILE_HEADER_SIZE - FILE_MAGIC_SIZE);
    if (version <= FORMAT_VERSION)
        return true;

    error_set(error, "%s has format version %" PRIu64 ", and this sonde reads up to %d", path,
              version, FORMAT_VERSION);
    return error_advise(error, "read it with a newer sonde");
}

static void read_entries(int descriptor, const struct chunk_place *place,
                         struct section_codec *codec, struct catalog *catalog)
{
    byte_buffer payload = {0};
    byte_buffer entries = {0};

    bool ok = index_read_payload(descriptor, place, &payload);
    struct bytes bytes = bytes_over(payload.items, payload.count);
    if (!ok || !section_take(codec, &bytes, &entries) ||
        !catalog_decode(catalog, bytes_over(entries.items, entries.count)))
        index_note_damage(catalog, place->offset, 0);

    vector_free(&payload);
    vector_free(&entries);
}

bool index_read(int descriptor, const char *path, struct chunk_index *index,
                struct catalog *catalog, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_set_system(error, "cannot read %s", path);
    if (!check_version(descriptor, path, error))
        return false;

    struct section_codec codec = {0};
    struct chunk_place place = {.offset = FILE_HEADER_SIZE};
    index->file_size = (uint64_t)status.st_size;
    catalog->is_cut = true;

    while (catalog->is_cut && place.offset + CHUNK_HEADER_SIZE <= index->file_size) {
        if (!read_header(descriptor, &place)) {
            index_note_damage(catalog, place.offset, 0);
            if (!(place.offset = find_next_header(descriptor, place.offset)))
                break;
            continue;
        }

        uint64_t end = place.offset + CHUNK_HEADER_SIZE + place.header.size;
        if (end > index->file_size)
            break;

        vector_push(&index->chunks, place);
        if (place.header.type == CHUNK_CATALOG || place.header.type == CHUNK_ADDRESSES)
            read_entries(descriptor, &place, &codec, catalog);
        catalog->is_cut = place.header.type != CHUNK_END;
        place.offset = end;
    }

    if (catalog->is_cut)
        catalog_warn(catalog,
                     "the file was cut short, at %s: its recorder is still running, was killed or "
                     "ran out of disk; everything up to the last whole chunk is shown",
                     units_size(index->file_size).text);
    section_codec_free(&codec);
    return true;
}
