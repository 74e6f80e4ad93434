#include "symbols/mini_debug.h"

#include "base/units.h"

#include <lzma.h>

#define LARGEST_CONTENTS (256 * MEBIBYTE)
#define MOST_DECODER_MEMORY (128 * MEBIBYTE) /* xz -9 takes 65 */
#define STEP_SIZE (64 * KIBIBYTE)

static bool decompress(struct bytes packed, byte_buffer *contents)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MOST_DECODER_MEMORY, 0);

    stream.next_in = packed.next;
    stream.avail_in = bytes_left(&packed);
    while (result == LZMA_OK && contents->count < LARGEST_CONTENTS) {
        vector_reserve(contents, STEP_SIZE);
        stream.next_out = contents->items + contents->count;
        stream.avail_out = STEP_SIZE;
        result = lzma_code(&stream, LZMA_FINISH);
        contents->count += STEP_SIZE - stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

Elf *mini_debug_open(struct bytes section, byte_buffer *contents)
{
    if (bytes_left(&section) && decompress(section, contents))
        return elf_memory((char *)contents->items, contents->count);

    vector_free(contents);
    return NULL;
}
