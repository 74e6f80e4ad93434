#include "file/index.h"

#include "base/units.h"
#include "file/catalog_codec.h"
#include "file/section.h"
#include "file/version1.h"
#include "model/recording.h"
#include "os/files.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SEARCH_SIZE 65536
#define CHUNKS_A_PAGE 256

bool index_recognise(const uint8_t *start, size_t size)
{
    return size && memcmp(start, FILE_MAGIC, MIN(size, FILE_MAGIC_SIZE)) == 0;
}

void index_note_damage(struct diagnostics *diagnostics, uint64_t offset, uint64_t lost)
{
    diagnostics_add_gaps(diagnostics, MESSAGE(GAP_FILE_DAMAGED, "part of the file is damaged"),
                         "copy it again, or record again", 1, lost);
    diagnostics_warn(diagnostics, "chunk-damaged",
                     "the chunk at offset {offset:plain} is damaged, and was skipped", offset);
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

static bool check_version(int descriptor, const char *path, unsigned *known, struct error *error)
{
    uint8_t data[FILE_HEADER_SIZE];
    ssize_t size = file_read_at(descriptor, data, sizeof(data), 0);
    if (size < 0)
        return error_set_system(error, "cannot read %s", path);
    if (!index_recognise(data, (size_t)size))
        return error_set(error, ERROR_MALFORMED, "%s is not a sonde recording", path);

    struct bytes bytes = bytes_over(data, (size_t)size);
    bytes_take(&bytes, FILE_MAGIC_SIZE);
    uint64_t version = bytes_fixed(&bytes, FILE_HEADER_SIZE - FILE_MAGIC_SIZE);
    *known = (unsigned)MAX(version, 1);
    if (version <= FORMAT_VERSION)
        return true;

    error_set(error, ERROR_UNSUPPORTED,
              "%s has format version %" PRIu64 ", and this sonde reads up to %d", path, version,
              FORMAT_VERSION);
    return error_advise(error, "read it with a newer sonde");
}

static void read_entries(int descriptor, const struct chunk_place *place,
                         struct section_codec *codec, struct catalog *catalog, unsigned version)
{
    AUTO_FREE byte_buffer payload = {0};
    AUTO_FREE byte_buffer entries = {0};

    bool ok = index_read_payload(descriptor, place, &payload);
    struct bytes bytes = bytes_over(payload.items, payload.count);
    if (!ok || !section_take(codec, &bytes, &entries) ||
        !catalog_decode(catalog, bytes_over(entries.items, entries.count), version))
        index_note_damage(diagnostics_of(catalog), place->offset, 0);
}

static uint64_t end_of(const struct chunk_place *place)
{
    return place->offset + CHUNK_HEADER_SIZE + place->header.size;
}

/* A page has no damage inside it, so reading it again takes no search. */
static void add_to_page(struct chunk_index *index, const struct chunk_place *place,
                        uint64_t last_damage)
{
    struct index_page *page = index->pages.count ? vector_last(&index->pages) : NULL;

    if (!page || page->count == CHUNKS_A_PAGE || page->offset < last_damage) {
        vector_push(&index->pages, (struct index_page){place->offset, .start = UINT64_MAX});
        page = vector_last(&index->pages);
    }
    page->end = end_of(place);
    page->start = MIN(page->start, place->header.start);
    page->count++;
}

static int compare_pages(const void *left, const void *right)
{
    const struct index_page *a = left;
    const struct index_page *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

void index_read_page(int descriptor, const struct index_page *page, chunk_place_list *places)
{
    places->count = 0;
    for (struct chunk_place place = {.offset = page->offset};
         place.offset < page->end && read_header(descriptor, &place);
         place.offset = end_of(&place)) {
        if (place.header.type == CHUNK_EVENTS)
            vector_push(places, place);
    }
}

void index_free(struct chunk_index *index)
{
    vector_free(&index->chunks);
    vector_free(&index->pages);
}

bool index_read(int descriptor, const char *path, struct chunk_index *index,
                struct catalog *catalog, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_set_system(error, "cannot read %s", path);
    if (!check_version(descriptor, path, &index->version, error))
        return false;

    struct section_codec codec = {0};
    struct chunk_place place = {.offset = FILE_HEADER_SIZE};
    uint64_t last_damage = 0;
    index->file_size = (uint64_t)status.st_size;
    diagnostics_of(catalog)->is_cut = true;

    while (diagnostics_of(catalog)->is_cut &&
           place.offset + CHUNK_HEADER_SIZE <= index->file_size) {
        if (!read_header(descriptor, &place)) {
            index_note_damage(diagnostics_of(catalog), place.offset, 0);
            last_damage = place.offset;
            if (!(place.offset = find_next_header(descriptor, place.offset)))
                break;
            continue;
        }

        uint64_t end = end_of(&place);
        if (end > index->file_size)
            break;

        if (place.header.type == CHUNK_EVENTS)
            add_to_page(index, &place, last_damage);
        else
            vector_push(&index->chunks, place);
        if (place.header.type == CHUNK_CATALOG || place.header.type == CHUNK_ADDRESSES)
            read_entries(descriptor, &place, &codec, catalog, index->version);
        diagnostics_of(catalog)->is_cut = place.header.type != CHUNK_END;
        place.offset = end;
    }

    if (diagnostics_of(catalog)->is_cut)
        diagnostics_warn(
            diagnostics_of(catalog), "file-cut",
            "the file was cut short, at {bytes:size}: its recorder is still running, was killed or "
            "ran out of disk; everything up to the last whole chunk is shown",
            index->file_size);
    index->is_whole = !last_damage && !diagnostics_of(catalog)->is_cut;
    catalog_reach_type(catalog, 0);
    if (index->version == 1)
        version1_finish(catalog);
    vector_sort(&index->pages, compare_pages);
    section_codec_free(&codec);
    return true;
}
