#include "file/dump.h"

#include "base/escape.h"
#include "file/reader.h"
#include "model/value.h"

#include <inttypes.h>

static void print_chunk(FILE *file, const struct chunk_place *place)
{
    static const char *const names[] = {
        [CHUNK_CATALOG] = "catalog", [CHUNK_ADDRESSES] = "addresses",
        [CHUNK_EVENTS] = "events",   [CHUNK_END] = "end",
        [CHUNK_RAW] = "raw",         [CHUNK_SUMMARY] = "summary",
    };
    const struct chunk_header *header = &place->header;

    fprintf(file, "%08" PRIx64 " chunk type=", place->offset);
    if (header->type < COUNT_OF(names) && names[header->type])
        fputs(names[header->type], file);
    else
        fprintf(file, "%" PRIu32, header->type);

    fprintf(file, " size=%" PRIu32, header->size);
    if (header->type == CHUNK_EVENTS)
        fprintf(file, " sequence=%" PRIu32 " count=%" PRIu32 " start=%" PRIu64 " end=%" PRIu64,
                header->sequence, header->count, header->start, header->end);
    fputc('\n', file);
}

static void print_values(FILE *file, const struct detail *detail)
{
    struct value_reader reader = {detail};
    struct value value;

    while (value_next(&reader, &value)) {
        AUTO_FREE char *shown = value_describe(&value);
        AUTO_FREE char *field = text_format(" %s%.*s=%s", value.name_length ? "arg." : "result",
                                            (int)value.name_length, value.name, shown);
        escape_put(file, field, ESCAPE_PLAIN);
    }
}

static void print_detail(FILE *file, const struct detail *detail)
{
    if (detail->type == DETAIL_ARGUMENTS || detail->type == DETAIL_RETURNED) {
        print_values(file, detail);
        return;
    }

    for (size_t i = 0; i < detail->value_count; i++)
        fprintf(file, "%s%" PRIu64, i ? "," : " values=", detail->values[i]);
    if (detail->text) {
        fputs(" text=", file);
        escape_put(file, detail->text, ESCAPE_JSON);
    }
}

static void print_event(const struct dump *dump, const struct batch *batch,
                        const struct event *event)
{
    const struct catalog *catalog = dump->stream->catalog;
    FILE *file = dump->file;
    struct spare_name spare;

    fprintf(file, "%08" PRIx64 " %s time=%" PRIu64 " thread=%" PRIu64, dump->offset,
            event_kind_name(event->kind), event->time,
            catalog_thread_of(catalog, batch->track)->tid);
    if (catalog->types.count > 1)
        fprintf(file, " track=%s", track_kind_name(catalog_type_of(catalog, batch->track)->kind));
    if (event->kind == EVENT_TICK)
        fprintf(file, " probes=%" PRIu32, event->id);
    if (event->kind == EVENT_SKIP)
        fprintf(file, " reason=%s", skip_reason_name(event->id));
    if (event->kind == EVENT_STATE)
        fprintf(file, " state=%s", state_name(event->id));
    if (event->kind == EVENT_SAMPLE && event->id != NO_OFFSET)
        fprintf(file, " %s=0x%" PRIx32, dump->is_in_inlined ? "address" : "offset", event->id);
    if (event->detail && (event_pushes(event->kind) || event_pops(event->kind)))
        fprintf(file, " detail=%s", detail_type_name(event_detail(batch, event)->type));
    if (event->detail)
        print_detail(file, event_detail(batch, event));

    /* Last, because a name may hold blanks. */
    if (event_pushes(event->kind)) {
        fputs(" function=", file);
        escape_put(file, catalog_function_name(catalog, event->id, &spare), ESCAPE_PLAIN);
    }
    fputc('\n', file);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct dump *dump = CONTAINER_OF(sink, struct dump, sink);
    const struct chunk_place *chunk =
        reader_is(dump->stream) ? reader_current_chunk(dump->stream) : NULL;
    (void)error;

    if (chunk && chunk->offset != dump->offset) {
        dump->offset = chunk->offset;
        print_chunk(dump->file, chunk);
    }
    for (size_t i = 0; i < batch->count; i++) {
        const struct event *event = &batch->events[i];
        if (event_pushes(event->kind) || event_pops(event->kind))
            dump->is_in_inlined = event_pushes(event->kind) &&
                                  dump->stream->catalog->functions.items[event->id].is_inlined;
        print_event(dump, batch, event);
        dump->offset += !chunk;
    }
    return true;
}

void dump_start(struct dump *dump, const struct stream *stream, FILE *file)
{
    *dump = (struct dump){.sink.take = take_batch, .stream = stream, .file = file};
    if (!reader_is(stream))
        return;

    vector_each(place, &reader_index(stream)->chunks) {
        if (place->header.type != CHUNK_EVENTS)
            print_chunk(file, place);
    }
}
