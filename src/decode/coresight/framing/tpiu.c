#include "decode/coresight/framing/tpiu.h"

#include "decode/coresight/itm/packet.h"

#define TRIGGER_ID 0x7d
#define FLAGS_BYTE (TPIU_FRAME_SIZE - 1)
#define FRAME_SYNC "\xff\xff\xff\x7f"
#define HALF_SYNC "\xff\x7f"

/* tpiu_try() looks at no more than this. */
#define LONGEST_TRIAL 1024
#define FAULT_COST 10

static bool skip_pattern(struct bytes *bytes, const char *pattern)
{
    size_t size = strlen(pattern);

    return bytes_left(bytes) >= size && memcmp(bytes->next, pattern, size) == 0 &&
           bytes_take(bytes, size);
}

static bool gather(struct bytes *bytes, uint8_t raw[TPIU_FRAME_SIZE], size_t *dropped)
{
    for (size_t filled = 0; filled < TPIU_FRAME_SIZE;) {
        if (bytes_left(bytes) < 2)
            return false;

        bool may_be_sync = *bytes->next == 0xff;
        if (may_be_sync && skip_pattern(bytes, FRAME_SYNC)) {
            *dropped += filled;
            filled = 0;
        } else if (!may_be_sync || !skip_pattern(bytes, HALF_SYNC)) {
            raw[filled++] = *bytes->next++;
            raw[filled++] = *bytes->next++;
        }
    }
    return true;
}

static void add_byte(struct tpiu_frame *frame, size_t position, uint8_t id, unsigned byte)
{
    frame->positions[frame->count] = (uint8_t)position;
    frame->ids[frame->count] = id;
    frame->data[frame->count++] = (uint8_t)byte;
}

bool tpiu_take_frame(struct bytes *bytes, uint8_t id, struct tpiu_frame *frame)
{
    uint8_t raw[TPIU_FRAME_SIZE];
    struct bytes rest = *bytes;

    frame->count = 0;
    frame->dropped = 0;
    if (!gather(&rest, raw, &frame->dropped))
        return false;
    *bytes = rest;

    for (size_t i = 0; i < TPIU_FRAME_SIZE; i += 2) {
        unsigned flag = raw[FLAGS_BYTE] >> i / 2 & 1;
        uint8_t next_id = raw[i] & 1 ? raw[i] >> 1 : id;

        /* The flag is a data byte's lowest bit, or delays a change of id by one byte. */
        if (!(raw[i] & 1))
            add_byte(frame, i, id, raw[i] | flag);
        if (i + 1 < FLAGS_BYTE)
            add_byte(frame, i + 1, flag ? id : next_id, raw[i + 1]);
        id = next_id;
    }
    frame->last_id = id;
    return true;
}

static bool is_source(uint8_t id)
{
    return id != TPIU_FILLER && id <= TPIU_LAST_SOURCE;
}

static bool is_fault(uint8_t id, uint8_t byte)
{
    return id == TPIU_FILLER ? byte != 0 : !is_source(id) && id != TRIGGER_ID && id != TPIU_NO_ID;
}

bool tpiu_is_expected(const struct tpiu_frame *frame, const struct tpiu_ids *known)
{
    for (size_t i = 0; i < frame->count; i++) {
        uint8_t id = frame->ids[i];
        if (is_source(id) ? !known->has[id] : is_fault(id, frame->data[i]))
            return false;
    }
    return !is_source(frame->last_id) || known->has[frame->last_id];
}

/* Noise has packets too, but faults among them, and few samples. Other kinds of trace score 0. */
static long merit_as_itm(const uint8_t *data, const uint8_t *ids, size_t count, uint8_t id)
{
    uint8_t own[LONGEST_TRIAL];
    size_t size = 0;

    for (size_t i = 0; i < count; i++) {
        if (ids[i] == id)
            own[size++] = data[i];
    }

    struct itm_survey survey = itm_survey(bytes_over(own, size));
    long merit = (long)survey.packets + 4 * (long)survey.samples - 6 * (long)survey.faults;
    return MAX(merit, 0);
}

struct tpiu_fit tpiu_try(struct bytes bytes, uint8_t id, const struct tpiu_ids *known)
{
    struct tpiu_fit fit = {0};
    uint8_t data[LONGEST_TRIAL];
    uint8_t ids[LONGEST_TRIAL];
    size_t count = 0;
    struct tpiu_frame frame;

    while (count + TPIU_FRAME_SIZE <= LONGEST_TRIAL && tpiu_take_frame(&bytes, id, &frame)) {
        for (size_t i = 0; i < frame.count; i++, count++) {
            data[count] = frame.data[i];
            ids[count] = frame.ids[i];
            fit.faults += is_fault(ids[count], data[count]);
            fit.sources.has[ids[count]] = is_source(ids[count]);
        }
        fit.faults += frame.dropped != 0;
        id = frame.last_id;
    }

    for (uint8_t source = 1; source <= TPIU_LAST_SOURCE; source++) {
        if (!fit.sources.has[source])
            continue;

        fit.strangers += !known->has[source];
        fit.merit += merit_as_itm(data, ids, count, source);
    }
    fit.merit -= FAULT_COST * (long)(fit.faults + fit.strangers);
    return fit;
}
