/* A chunk's payload is a run of sections: bytes, each compressed on its own where that helps. */
#ifndef FILE_SECTION_H
#define FILE_SECTION_H

#include "base/bytes.h"
#include "base/yield_hook.h"

enum section_style {
    SECTION_STORED,
    SECTION_REPETITIVE,
    SECTION_NOISY, /* few repeats, but some bytes are much commoner than others */
};

/* Working memory for one thread. All zero is a fresh one. */
struct section_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    byte_buffer scratch;
    byte_buffer planes;                  /* for columns.c */
    const struct yield_hook *yield_hook; /* for compressing; may be null */
};

void section_put(struct section_codec *codec, byte_buffer *payload, const void *data, size_t size,
                 enum section_style style);

/* Replaces the contents with the next section's. Returns false if it is malformed. */
bool section_take(struct section_codec *codec, struct bytes *payload, byte_buffer *contents);

void section_codec_free(struct section_codec *codec);

#endif
