#include "file/section.h"

#include "file/chunk.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the name of a parameter, and no function */
#include <zstd.h>

/* Too few bytes for a zstd frame to pay for itself. */
#define SMALLEST_COMPRESSED 64

/* Takes zstd some ten microseconds. */
#define SLICE_SIZE (8U << 10)

/* The same one frame, but in blocks so small that the yield hook can run between them. */
static size_t compress_in_slices(struct section_codec *codec, const void *data, size_t size)
{
    ZSTD_CCtx *compressor = codec->compressor;
    ZSTD_outBuffer out = {codec->scratch.items, size, 0};
    ZSTD_inBuffer in = {data, 0, 0};

    ZSTD_CCtx_setPledgedSrcSize(compressor, size);
    while (in.size < size) {
        in.size = MIN(in.size + SLICE_SIZE, size);
        if (ZSTD_compressStream2(compressor, &out, &in,
                                 in.size < size ? ZSTD_e_flush : ZSTD_e_end)) {
            ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
            return size;
        }
        yield_hook_run(codec->yield_hook);
    }
    return out.pos;
}

static size_t compress(struct section_codec *codec, const void *data, size_t size,
                       enum section_style style)
{
    if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx()))
        return size;

    /* In noise, looking for repeats costs time and finds only ones that code worse than bytes. */
    ZSTD_CCtx *compressor = codec->compressor;
    bool is_noisy = style == SECTION_NOISY;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, is_noisy ? 6 : 0);

    /* The longest stride finds none, but turns off the coding of bytes unless that is asked for. */
    bool codes_bytes =
        !ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, 1));
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_targetLength,
                           is_noisy && codes_bytes ? ZSTD_TARGETLENGTH_MAX : 0);

    vector_reserve(&codec->scratch, size);
    if (yield_hook_is_set(codec->yield_hook))
        return compress_in_slices(codec, data, size);

    size_t result = ZSTD_compress2(compressor, codec->scratch.items, size, data, size);
    return ZSTD_isError(result) ? size : result;
}

void section_put(struct section_codec *codec, byte_buffer *payload, const void *data, size_t size,
                 enum section_style style)
{
    bool worth_trying = style != SECTION_STORED && size >= SMALLEST_COMPRESSED;
    size_t stored = worth_trying ? compress(codec, data, size, style) : size;

    buffer_put_varint(payload, size);
    buffer_put_field(payload, stored < size ? codec->scratch.items : data, stored);
}

bool section_take(struct section_codec *codec, struct bytes *payload, byte_buffer *contents)
{
    uint64_t size = bytes_varint(payload);
    struct bytes stored = bytes_field(payload);
    if (payload->failed || size > CHUNK_LARGEST)
        return false;

    contents->count = 0;
    if (bytes_left(&stored) == size) {
        buffer_put(contents, stored.next, size);
        return true;
    }

    if (!codec->decompressor && !(codec->decompressor = ZSTD_createDCtx()))
        return false;
    vector_reserve(contents, size);
    contents->count = size;
    return ZSTD_decompressDCtx(codec->decompressor, contents->items, size, stored.next,
                               bytes_left(&stored)) == size;
}

void section_codec_free(struct section_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    vector_free(&codec->scratch);
    vector_free(&codec->planes);
}
