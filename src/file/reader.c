#include "file/reader.h"

#include "file/chunk_order.h"
#include "file/columns.h"
#include "file/parallel_fold.h"
#include "model/periods.h"
#include "os/workers.h"

#include <sys/stat.h>

/* Chunks are read and decompressed in groups: one group, while the one before it is decoded. */
#define GROUP_SIZE 8

/* With fewer, folding them here saves nothing. */
#define FEWEST_FOLDED_EVENTS (1U << 14)

struct loaded_chunk {
    struct chunk_place place;
    struct columns columns;
    bool is_sound;
};

struct track_progress {
    struct column_position position;
    uint32_t next_sequence;
    size_t chunks_left;
};

struct reader {
    struct stream stream;
    int descriptor;
    struct chunk_index index;
    struct chunk_order order;
    chunk_filter *wants; /* or null */
    void *wants_context;
    VECTOR(struct track_progress) tracks;

    size_t chunk_count; /* that are wanted */
    uint64_t event_count;
    uint32_t largest_count; /* of a chunk */
    bool is_damaged;        /* as far as has been checked */
    size_t loaded;
    size_t decoded;
    struct loaded_chunk slots[2 * GROUP_SIZE];
    struct section_codec codec;
    struct workers *workers;
    struct batcher batcher;
    struct parallel_fold *folder; /* or null */
};

/* One step's two jobs. */
struct reader_round {
    struct reader *reader;
    size_t decode_until;
    size_t load_until;
    struct sink sink;
    struct sink *output;
    struct error *error;
    bool failed;
};

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct reader_round *round = CONTAINER_OF(sink, struct reader_round, sink);

    periods_note_batch(catalog_type_of(round->reader->stream.catalog, batch->track), batch);
    return round->output->take(round->output, batch, error);
}

static void load_chunk(struct reader *reader, size_t number)
{
    struct loaded_chunk *slot = &reader->slots[number % COUNT_OF(reader->slots)];

    slot->is_sound = columns_read(&slot->columns, reader->descriptor, reader->index.version,
                                  &slot->place, &reader->codec);
}

static bool decode_chunk(struct reader *reader, size_t number, struct sink *sink,
                         struct error *error)
{
    const struct loaded_chunk *slot = &reader->slots[number % COUNT_OF(reader->slots)];
    const struct chunk_place *place = &slot->place;
    const struct chunk_header *header = &place->header;
    struct track_progress *track = &reader->tracks.items[header->track];
    struct column_position *position = &track->position;
    struct batcher *batcher = &reader->batcher;

    batcher_begin(batcher, sink, header->track, header->start);
    bool is_sound = slot->is_sound && columns_decode(&slot->columns, header, reader->index.version,
                                                     header->sequence == track->next_sequence,
                                                     position, reader->stream.catalog, batcher);
    track->next_sequence = header->sequence + 1;

    if (!is_sound) {
        index_note_damage(diagnostics_of(reader->stream.catalog), place->offset, header->count);
        for (; position->depth; position->depth--)
            batcher_add(batcher, EVENT_POP, 0, position->time);
        position->time = MAX(position->time, header->end);
        batcher_add(batcher, EVENT_SKIP, SKIP_GAP, position->time);
    }
    return batcher_finish(batcher, --track->chunks_left == 0, error);
}

static void do_job(void *context, size_t job, size_t worker)
{
    struct reader_round *round = context;
    struct reader *reader = round->reader;
    (void)worker;

    if (job == 0) {
        for (; reader->decoded < round->decode_until && !round->failed; reader->decoded++)
            round->failed = !decode_chunk(reader, reader->decoded, &round->sink, round->error);
    } else {
        for (; reader->loaded < round->load_until; reader->loaded++)
            load_chunk(reader, reader->loaded);
    }
}

static bool is_wanted(const struct reader *reader, const struct chunk_header *header)
{
    return header->track < reader->tracks.count &&
           (!reader->wants ||
            reader->wants(reader->wants_context, header->track, header->start, header->end));
}

/* Says where the next group's chunks are. Returns how many chunks that makes in all. */
static size_t place_group(struct reader *reader)
{
    size_t number = reader->loaded;
    struct chunk_place place;

    while (number < reader->loaded + GROUP_SIZE && chunk_order_next(&reader->order, &place)) {
        if (is_wanted(reader, &place.header))
            reader->slots[number++ % COUNT_OF(reader->slots)].place = place;
    }
    return number;
}

static enum step step_folding(struct reader *reader, struct sink *sink, struct error *error)
{
    struct chunk_place place;
    size_t before = reader->decoded;

    for (uint32_t track = 0; !before && track < reader->tracks.count; track++)
        parallel_fold_expect(reader->folder, track, reader->tracks.items[track].chunks_left);
    for (bool has_room = true; has_room && chunk_order_next(&reader->order, &place);) {
        if (is_wanted(reader, &place.header)) {
            has_room = parallel_fold_add(reader->folder, &place);
            reader->decoded++;
        }
    }
    if (reader->decoded == before)
        return STEP_END;

    reader->stream.progress =
        (double)reader->decoded / (double)MAX(reader->chunk_count, reader->decoded);
    return parallel_fold_run(reader->folder, sink, error) ? STEP_BUSY : STEP_FAILED;
}

static enum step step_reader(struct stream *stream, struct sink *sink, struct error *error)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    if (reader->folder)
        return step_folding(reader, sink, error);

    struct reader_round round = {
        .reader = reader,
        .decode_until = reader->loaded,
        .load_until = place_group(reader),
        .sink.take = take_batch,
        .output = sink,
        .error = error,
    };
    if (reader->decoded == round.load_until)
        return STEP_END;

    workers_run(reader->workers, 2, do_job, &round);
    stream->progress = (double)reader->decoded / (double)MAX(reader->chunk_count, reader->loaded);
    return round.failed ? STEP_FAILED : STEP_BUSY;
}

static void close_reader(struct stream *stream)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);

    parallel_fold_free(reader->folder);
    workers_free(reader->workers);
    for (size_t i = 0; i < COUNT_OF(reader->slots); i++)
        columns_free(&reader->slots[i].columns);
    section_codec_free(&reader->codec);
    vector_free(&reader->tracks);
    chunk_order_free(&reader->order);
    index_free(&reader->index);
    catalog_free(stream->catalog);
    free(reader);
}

static void visit_chunks(struct reader *reader,
                         void (*visit)(struct reader *reader, const struct chunk_place *place))
{
    AUTO_FREE chunk_place_list places = {0};

    vector_each(page, &reader->index.pages) {
        index_read_page(reader->descriptor, page, &places);
        vector_each(place, &places)
            visit(reader, place);
    }
}

static void count_chunk(struct reader *reader, const struct chunk_place *place)
{
    struct catalog *catalog = reader->stream.catalog;

    if (!diagnostics_check_limit(diagnostics_of(catalog), place->header.track, MOST_TRACKS,
                                 "threads")) {
        index_note_damage(diagnostics_of(catalog), place->offset, place->header.count);
        return;
    }
    catalog_reach_track(catalog, place->header.track);
    vector_reach(&reader->tracks, place->header.track)->chunks_left++;
    reader->chunk_count++;
    reader->event_count += place->header.count;
    reader->largest_count = MAX(reader->largest_count, place->header.count);
}

static void uncount_unwanted(struct reader *reader, const struct chunk_place *place)
{
    if (place->header.track < reader->tracks.count && !is_wanted(reader, &place->header)) {
        reader->tracks.items[place->header.track].chunks_left--;
        reader->chunk_count--;
    }
}

struct stream *reader_open(int descriptor, const char *path, struct error *error)
{
    struct reader *reader = memory_new(struct reader);
    reader->descriptor = descriptor;
    reader->stream = (struct stream){
        .catalog = catalog_create(),
        .step = step_reader,
        .close = close_reader,
    };
    if (!index_read(descriptor, path, &reader->index, reader->stream.catalog, error)) {
        close_reader(&reader->stream);
        return NULL;
    }

    struct stat status;
    if (fstat(descriptor, &status) == 0)
        metadata_of(reader->stream.catalog)->written_at = status.st_mtime;

    reader->order = (struct chunk_order){descriptor, &reader->index};
    visit_chunks(reader, count_chunk);
    reader->workers =
        workers_create(reader->chunk_count > GROUP_SIZE ? MIN(workers_processor_count(), 2) : 1);
    return &reader->stream;
}

bool reader_is(const struct stream *stream)
{
    return stream->step == step_reader;
}

const struct chunk_index *reader_index(const struct stream *stream)
{
    return &CONTAINER_OF(stream, struct reader, stream)->index;
}

const struct chunk_place *reader_current_chunk(const struct stream *stream)
{
    const struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    return &reader->slots[reader->decoded % COUNT_OF(reader->slots)].place;
}

void reader_select(struct stream *stream, chunk_filter *wants, void *context)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);

    reader->wants = wants;
    reader->wants_context = context;
    visit_chunks(reader, uncount_unwanted);
}

static void check_chunk(struct reader *reader, const struct chunk_place *place)
{
    reader->is_damaged = reader->is_damaged ||
                         !index_read_payload(reader->descriptor, place, &reader->codec.scratch);
}

/* There is one for each track. Only those of a whole file count, so that every command tells of the
 * same gaps. */
static bool use_stored_summaries(struct reader *reader)
{
    chunk_place_list places = {0};
    size_t tracks = 0;

    vector_each(track, &reader->tracks)
        tracks += track->chunks_left > 0;
    vector_each(place, &reader->index.chunks) {
        if (place->header.type == CHUNK_SUMMARY && place->header.track < reader->tracks.count) {
            vector_push(&places, *place);
            check_chunk(reader, place);
        }
    }
    if (places.count)
        visit_chunks(reader, check_chunk);
    if (!places.count || places.count != tracks || reader->is_damaged || !reader->index.is_whole) {
        vector_free(&places);
        return false;
    }

    vector_each(track, &reader->tracks)
        track->chunks_left = 0;
    vector_each(place, &places)
        reader->tracks.items[place->header.track].chunks_left++;
    reader->chunk_count = places.count;
    reader->order.heap = places;
    reader->order.next_page = reader->index.pages.count;
    return true;
}

void reader_fold_calls(struct stream *stream, bool is_raw)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);

    if (fold_suits(stream->catalog) && (is_raw || !use_stored_summaries(reader)) &&
        reader->event_count >= FEWEST_FOLDED_EVENTS &&
        reader->largest_count <= FOLD_MOST_CHUNK_EVENTS)
        reader->folder = parallel_fold_create(reader->descriptor, stream->catalog,
                                              reader->index.version, is_raw, reader->event_count);
}
