#include "decode/coresight/itm/stimulus.h"

#include <inttypes.h>
#include <stdio.h>

#define LONGEST_LINE 1024
#define LONGEST_CHARACTER 4
#define ESCAPE 0x1b
#define DELETE 0x7f

static void add_mark(unsigned port, const char *text, uint64_t time, struct batcher *output)
{
    AUTO_FREE char *line = port ? text_format("port %u: %s", port, text) : text_copy(text);

    batcher_add_detailed(output, EVENT_MARK, 0, time, &(struct detail){DETAIL_TEXT, .text = line});
}

static void add_number(unsigned port, uint64_t value, size_t size, uint64_t time,
                       struct batcher *output)
{
    char number[24];

    snprintf(number, sizeof(number), "0x%0*" PRIx64, 2 * (int)size, value);
    add_mark(port, number, time, output);
}

static void end_line(struct stimulus *stimulus, unsigned port, uint64_t time,
                     struct batcher *output)
{
    byte_buffer *line = &stimulus->lines[port];
    struct bytes word = buffer_bytes(line);
    size_t size = stimulus->doubtful[port];

    if (size) {
        add_number(port, bytes_fixed(&word, size), size, time, output);
    } else if (line->count) {
        vector_push(line, '\0');
        add_mark(port, (const char *)line->items, time, output);
    }
    line->count = 0;
    stimulus->doubtful[port] = 0;
}

/* How many more bytes a UTF-8 character has that starts with this one; -1 if none does. */
static int continuations_after(uint8_t byte)
{
    if (byte < 0x80)
        return 0;
    return byte < 0xc2 || byte > 0xf4 ? -1 : 1 + (byte >= 0xe0) + (byte >= 0xf0);
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* How many bytes the line's last character still lacks. */
static int count_lacking(const byte_buffer *line)
{
    for (size_t back = 1; back <= MIN(line->count, LONGEST_CHARACTER); back++) {
        uint8_t byte = line->items[line->count - back];
        if (!is_continuation(byte))
            return MAX(continuations_after(byte) - (int)(back - 1), 0);
    }
    return 0;
}

/*
 * How many bytes of text a write holds; 0 if it is a number. Firmware sends text a byte or a word
 * at a time, and pads the last word with zeros. A word is text only if it goes on as UTF-8.
 */
static size_t count_characters(uint64_t value, size_t size, int lacking)
{
    size_t count = 0;

    for (; value; value >>= 8, count++) {
        uint8_t byte = (uint8_t)value;
        bool is_layout = byte == '\n' || byte == '\r' || byte == '\t' || byte == ESCAPE;
        bool goes_on = lacking && is_continuation(byte);

        lacking = goes_on ? lacking - 1 : lacking && count ? -1 : continuations_after(byte);
        if ((byte < ' ' && !is_layout) || (size > 1 && (lacking < 0 || byte == DELETE)))
            return 0;
    }
    return lacking > 0 && count < size ? 0 : count;
}

void stimulus_take(struct stimulus *stimulus, const struct itm_packet *packet, uint64_t time,
                   struct batcher *output)
{
    unsigned port = stimulus->page * ITM_PORTS_A_PAGE + packet->index;
    byte_buffer *line = &stimulus->lines[port];
    size_t size = packet->size - 1;
    bool goes_on = count_lacking(line) && is_continuation((uint8_t)packet->value);
    size_t count = count_characters(packet->value, size, count_lacking(line));

    /* One character in a word is more likely a small number, unless it ends what was begun. */
    bool is_ending = goes_on || (packet->value == '\n' && line->count && !stimulus->doubtful[port]);
    bool is_number = !count || (count == 1 && size > 1 && !is_ending);
    if (is_number || (stimulus->doubtful[port] && !goes_on))
        end_line(stimulus, port, time, output);
    if (is_number) {
        add_number(port, packet->value, size, time, output);
        return;
    }

    bool starts_line = !line->count;
    stimulus->doubtful[port] = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t character = (uint8_t)(packet->value >> 8 * i);
        if (character != '\n' && character != '\r')
            vector_push(line, character);
        if (character == '\n' || line->count >= LONGEST_LINE + LONGEST_CHARACTER ||
            (line->count >= LONGEST_LINE && !count_lacking(line)))
            end_line(stimulus, port, time, output);
    }

    /* 0xdeadbeef is a character and a half, so only the next write can tell. */
    if (starts_line && size > 1 && line->count == size && count_lacking(line))
        stimulus->doubtful[port] = (uint8_t)size;
}

void stimulus_flush(struct stimulus *stimulus, uint64_t time, struct batcher *output)
{
    for (unsigned port = 0; port < ITM_PORTS; port++)
        end_line(stimulus, port, time, output);
}

void stimulus_free(struct stimulus *stimulus)
{
    for (unsigned port = 0; port < ITM_PORTS; port++)
        vector_free(&stimulus->lines[port]);
}
