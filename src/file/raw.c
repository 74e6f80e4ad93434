#include "file/raw.h"

#include "base/map.h"

void raw_list_chunks(struct raw_recording *recording, const struct chunk_index *index)
{
    AUTO_FREE struct map next_sequences = {0}; /* by channel */

    vector_each(place, &index->chunks) {
        const struct chunk_header *header = &place->header;
        if (header->type != CHUNK_RAW)
            continue;

        struct raw_chunk chunk = {
            .channel = header->track,
            .follows_on = header->sequence == map_get(&next_sequences, header->track),
            .start = header->start,
            .end = header->end,
            .place = *place,
        };
        vector_push(&recording->chunks, chunk);
        map_put(&next_sequences, header->track, (uint64_t)header->sequence + 1);
    }
}

bool raw_read(const struct raw_recording *recording, const struct raw_chunk *chunk,
              struct raw_buffer *buffer)
{
    if (index_read_payload(recording->descriptor, &chunk->place, &buffer->payload)) {
        struct bytes payload = bytes_over(buffer->payload.items, buffer->payload.count);
        if (section_take(&buffer->codec, &payload, &buffer->bytes))
            return true;
    }

    buffer->bytes.count = 0;
    index_note_damage(diagnostics_of(recording->catalog), chunk->place.offset,
                      chunk->place.header.count);
    return false;
}

void raw_buffer_free(struct raw_buffer *buffer)
{
    vector_free(&buffer->bytes);
    vector_free(&buffer->payload);
    section_codec_free(&buffer->codec);
}
