/* Packs a few thousand spans for the span store's temporary file, and unpacks them again. */
#ifndef ANALYSIS_TIMELINE_SPAN_CODEC_H
#define ANALYSIS_TIMELINE_SPAN_CODEC_H

#include "analysis/timeline/merged_spans.h"
#include "base/bytes.h"

/* Spans that are yet to be packed. Shapes repeat and times do not, so they compress better apart.
 */
struct span_columns {
    byte_buffer shapes;
    byte_buffer times;
    size_t count;
    uint64_t last_end;
};

/* Working memory. All zero is a fresh one. */
struct span_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct span_columns unpacked;
};

/* Copies the span's text. */
void span_columns_put(struct span_columns *columns, const struct merged_span *span);

void span_columns_free(struct span_columns *columns);

/* Replaces `packed` with the columns' spans, and empties the columns. */
bool span_codec_pack(struct span_codec *codec, struct span_columns *columns, byte_buffer *packed);

/* Appends the spans of what span_codec_pack() made to a list, at a resolution. */
bool span_codec_unpack(struct span_codec *codec, struct bytes packed, merged_span_list *spans,
                       uint64_t resolution);

void span_codec_free(struct span_codec *codec);

#endif
