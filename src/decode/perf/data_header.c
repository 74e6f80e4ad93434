#include "decode/perf/data_header.h"

#include "decode/perf/event_names.h"

#define MOST_EVENTS 4096
#define UPDATE_OF_NAME 2
#define BUILD_ID_FIELD 24
#define BUILD_ID_USUAL 20
#define BUILD_ID_HAS_SIZE (1U << 15)

bool perf_header_add_event(struct perf_header *header, struct bytes attributes, struct bytes ids)
{
    if (header->events.count >= MOST_EVENTS)
        return false;

    struct perf_event_attr *event = memory_new(struct perf_event_attr);
    memcpy(event, attributes.next, MIN(bytes_left(&attributes), sizeof(*event)));
    vector_push(&header->events, event);
    while (bytes_left(&ids) >= sizeof(uint64_t))
        map_put(&header->event_ids, perf_word(&ids), (uintptr_t)event);
    return true;
}

static void take_event(struct perf_header *header, struct bytes body)
{
    uint64_t size = perf_word(&(struct bytes){body.next, body.end, false}) >> 32;
    const uint8_t *attributes = bytes_take(&body, size);

    if (attributes)
        perf_header_add_event(header, bytes_over(attributes, size), body);
}

static void take_build_id(struct perf_header *header, const struct perf_record *record)
{
    struct bytes body = record->body;
    bytes_take(&body, sizeof(uint32_t));
    const uint8_t *id = bytes_take(&body, BUILD_ID_FIELD);
    const char *path = perf_text(body);
    if (!id || !path || header->build_ids.count >= MOST_MODULES)
        return;

    /* Older files pad a shorter id with zeros. */
    size_t size = BUILD_ID_USUAL;
    if (record->misc & BUILD_ID_HAS_SIZE)
        size = MIN(id[BUILD_ID_USUAL], BUILD_ID_USUAL);
    while (!(record->misc & BUILD_ID_HAS_SIZE) && size && !memcmp(id + size - 4, "\0\0\0", 4))
        size -= 4;

    struct module module = {.path = text_copy(path), .build_id.size = size};
    memcpy(module.build_id.bytes, id, size);
    vector_push(&header->build_ids, module);
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct bytes contents)
{
    if (feature >= PERF_FEATURES)
        return;

    header->features[feature].count = 0;
    buffer_put(&header->features[feature], contents.next, bytes_left(&contents));

    struct perf_record record;
    while (feature == PERF_FEATURE_BUILD_IDS && perf_record_take(&contents, &record))
        take_build_id(header, &record);
}

static void put_name(struct map *names, uint64_t key, struct bytes text)
{
    if (!key || !perf_text(text) || !*perf_text(text) || names->count >= MOST_EVENTS)
        return;

    free(map_get_pointer(names, key));
    map_put(names, key, (uintptr_t)text_copy(perf_text(text)));
}

static void take_update(struct perf_header *header, struct bytes body)
{
    uint64_t kind = perf_word(&body);
    uint64_t id = perf_word(&body);

    if (kind == UPDATE_OF_NAME)
        put_name(&header->given_names, map_get(&header->event_ids, id), body);
}

bool perf_header_take(struct perf_header *header, const struct perf_record *record)
{
    struct bytes body = record->body;

    if (record->type == PERF_TOOL_ATTRIBUTES) {
        take_event(header, body);
    } else if (record->type == PERF_TOOL_EVENT_UPDATE) {
        take_update(header, body);
    } else if (record->type == PERF_TOOL_EVENT_TYPE) {
        uint64_t number = perf_word(&body);
        put_name(&header->tracepoint_names, number, body);
    } else if (record->type == PERF_TOOL_BUILD_ID) {
        take_build_id(header, record);
    } else if (record->type == PERF_TOOL_FEATURE) {
        uint64_t feature = perf_word(&body);
        perf_header_add_feature(header, feature, body);
    } else {
        return false;
    }
    return true;
}

void perf_header_attribute(const struct perf_header *header, struct perf_record *record)
{
    static const struct perf_event_attr none;

    record->attributes = header->events.count ? header->events.items[0] : &none;
    if (header->events.count > 1) {
        const void *own = map_get_pointer(&header->event_ids, perf_record_event_id(record));
        record->attributes = own ? own : record->attributes;
    }
}

static const char *take_text(struct bytes *bytes)
{
    uint64_t size = bytes_fixed(bytes, sizeof(uint32_t));
    const uint8_t *text = bytes_take(bytes, size);

    return text ? perf_text(bytes_over(text, size)) : NULL;
}

const char *perf_header_text(const struct perf_header *header, enum perf_feature feature)
{
    struct bytes contents = buffer_bytes(&header->features[feature]);
    return take_text(&contents);
}

static const char *name_in_features(const struct perf_header *header, size_t index)
{
    struct bytes contents = buffer_bytes(&header->features[PERF_FEATURE_EVENT_NAMES]);
    uint64_t count = bytes_fixed(&contents, sizeof(uint32_t));
    uint64_t attributes_size = bytes_fixed(&contents, sizeof(uint32_t));
    const char *name = NULL;

    for (size_t i = 0; index < count && i <= index; i++) {
        bytes_take(&contents, attributes_size);
        uint64_t ids = bytes_fixed(&contents, sizeof(uint32_t));
        name = take_text(&contents);
        bytes_take(&contents, ids * sizeof(uint64_t));
    }
    return name;
}

char *perf_header_event_name(const struct perf_header *header, size_t index)
{
    const struct perf_event_attr *event = header->events.items[index];
    const char *name = map_get_pointer(&header->given_names, (uintptr_t)event);

    name = name ? name : name_in_features(header, index);
    if (!name && event->type == PERF_TYPE_TRACEPOINT)
        name = map_get_pointer(&header->tracepoint_names, event->config);
    return name ? text_copy(name) : perf_event_name_from_attributes(event);
}

bool perf_header_event_matches(const struct perf_header *header, size_t index, const char *wanted)
{
    AUTO_FREE char *name = perf_header_event_name(header, index);
    AUTO_FREE char *place = text_format("%zu", index + 1);
    return perf_event_name_matches(name, wanted) || strcmp(place, wanted) == 0;
}

void perf_header_free(struct perf_header *header)
{
    map_free_with_values(&header->given_names);
    map_free_with_values(&header->tracepoint_names);
    vector_each(event, &header->events)
        free(*event);
    vector_each(module, &header->build_ids)
        free(module->path);
    for (size_t i = 0; i < PERF_FEATURES; i++)
        vector_free(&header->features[i]);
    vector_free(&header->events);
    vector_free(&header->build_ids);
    map_free(&header->event_ids);
}
