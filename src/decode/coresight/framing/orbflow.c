#include "decode/coresight/framing/orbflow.h"

#define SIGNATURE "%%ORBFLOW1.0.0%%"
#define SIGNATURE_SIZE (sizeof(SIGNATURE) - 1)

/* A COBS run of this code is not followed by a zero. */
#define FULL_RUN 0xff

/* Without a signature, it takes more than chance would give a short, repeating bare trace. */
#define FEWEST_FRAMES 3
#define SHORTEST_MEAN_FRAME 8
#define ENOUGH_TO_RECOGNISE 65536

static bool has_signature(struct bytes bytes)
{
    return bytes_left(&bytes) >= SIGNATURE_SIZE &&
           memcmp(bytes.next, SIGNATURE, SIGNATURE_SIZE) == 0;
}

static bool decode_cobs(struct bytes encoded, byte_buffer *data)
{
    data->count = 0;
    while (bytes_left(&encoded)) {
        size_t code = bytes_fixed(&encoded, 1);
        const uint8_t *run = bytes_take(&encoded, code - 1);
        if (encoded.failed)
            return false;

        buffer_put(data, run, code - 1);
        if (code != FULL_RUN && bytes_left(&encoded))
            vector_push(data, 0);
    }
    return true;
}

bool orbflow_take(struct bytes *bytes, struct orbflow_frame *frame)
{
    /* Files that were joined have a signature each. */
    while (bytes_left(bytes) && (!*bytes->next || has_signature(*bytes)))
        bytes_take(bytes, *bytes->next ? SIGNATURE_SIZE : 1);

    const uint8_t *end = bytes_left(bytes) ? memchr(bytes->next, 0, bytes_left(bytes)) : NULL;
    if (!end)
        return false;

    frame->size = (size_t)(end - bytes->next) + 1;
    frame->is_sound = decode_cobs(bytes_over(bytes->next, frame->size - 1), &frame->data);
    bytes_take(bytes, frame->size);

    uint8_t sum = 0;
    vector_each(byte, &frame->data)
        sum += *byte;
    frame->is_sound = frame->is_sound && frame->data.count >= 2 && !sum;
    if (frame->is_sound) {
        frame->tag = frame->data.items[0];
        frame->data.count--;
        vector_drop_leading(&frame->data, 1);
    }
    return true;
}

bool orbflow_recognise(struct bytes start)
{
    if (has_signature(start))
        return true;

    struct orbflow_frame frame = {0};
    size_t frames = 0;
    size_t sound = 0;
    size_t all = 0;
    while (all < ENOUGH_TO_RECOGNISE && orbflow_take(&start, &frame)) {
        frames += frame.is_sound;
        sound += frame.is_sound ? frame.size : 0;
        all += frame.size;
    }
    vector_free(&frame.data);
    return frames >= FEWEST_FRAMES && sound >= frames * SHORTEST_MEAN_FRAME && 2 * sound > all;
}
