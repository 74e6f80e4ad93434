#include "sources/swo/stimulus.h"

#include <inttypes.h>
#include <stdio.h>

#define LONGEST_LINE 1024
#define ESCAPE 0x1b

static void add_mark(unsigned port, const char *text, uint64_t time, struct batcher *output)
{
    char *line = port ? text_format("port %u: %s", port, text) : text_copy(text);

    batcher_add_detailed(output, EVENT_MARK, 0, time, &(struct detail){.text = line});
    free(line);
}

static void end_line(struct stimulus *stimulus, unsigned port, uint64_t time,
                     struct batcher *output)
{
    byte_buffer *line = &stimulus->lines[port];
    if (!line->count)
        return;

    vector_push(line, '\0');
    add_mark(port, (const char *)line->items, time, output);
    line->count = 0;
}

/*
 * How many characters a write holds; 0 if it is a number. Firmware sends text a byte or a word at a
 * time, and pads the last word with zeros.
 */
static size_t count_characters(uint64_t value, size_t size)
{
    size_t count = 0;

    for (; value; value >>= 8, count++) {
        uint8_t byte = (uint8_t)value;
        bool is_layout = byte == '\n' || byte == '\r' || byte == '\t' || byte == ESCAPE;
        if ((byte < ' ' && !is_layout) || (byte > '~' && size > 1))
            return 0;
    }
    return count;
}

void stimulus_take(struct stimulus *stimulus, const struct itm_packet *packet, uint64_t time,
                   struct batcher *output)
{
    unsigned port = stimulus->page * ITM_PORTS_A_PAGE + packet->index;
    byte_buffer *line = &stimulus->lines[port];
    size_t size = packet->size - 1;
    size_t count = count_characters(packet->value, size);

    /* One character in a word is more likely a small number, unless it ends a line. */
    if (!count || (count == 1 && size > 1 && !(packet->value == '\n' && line->count))) {
        char number[16];
        snprintf(number, sizeof(number), "0x%0*" PRIx64, 2 * (int)size, packet->value);
        end_line(stimulus, port, time, output);
        add_mark(port, number, time, output);
        return;
    }

    for (size_t i = 0; i < count; i++) {
        uint8_t character = (uint8_t)(packet->value >> 8 * i);
        if (character != '\n' && character != '\r')
            vector_push(line, character);
        if (character == '\n' || line->count >= LONGEST_LINE)
            end_line(stimulus, port, time, output);
    }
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
