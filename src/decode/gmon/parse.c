#include "decode/gmon/parse.h"

#define GNU_MAGIC "gmon"
#define GNU_MAGIC_SIZE 4
#define SPARE_SIZE 12
#define UNIT_NAME_SIZE 15
#define BSD_VERSION 0x00051879
#define BIN_SIZE 2
#define SCALE_OF_ONE 65536

enum tag {
    TAG_HISTOGRAM,
    TAG_ARC,
    TAG_BLOCKS,
};

/* One guess at how the file was written. */
struct gmon_reader {
    struct bytes bytes;
    const uint8_t *start;
    struct gmon_file file;
};

static uint64_t take(struct gmon_reader *reader, size_t size)
{
    uint64_t value = bytes_fixed(&reader->bytes, size);
    return reader->file.is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static uint64_t take_word(struct gmon_reader *reader)
{
    return take(reader, reader->file.word_size);
}

static uint64_t position(const struct gmon_reader *reader)
{
    return (uint64_t)(reader->bytes.next - reader->start);
}

static bool take_arc(struct gmon_reader *reader, uint64_t offset, size_t count_size)
{
    struct gmon_arc arc = {.offset = offset};

    arc.from = take_word(reader);
    arc.to = take_word(reader);
    arc.count = take(reader, count_size);
    if (!reader->bytes.failed)
        vector_push(&reader->file.arcs, arc);
    return !reader->bytes.failed;
}

/*
 * glibc has a bin for four bytes, pads the table to whole words, and then maps addresses with a
 * truncated scale. Spreading the bins evenly instead would be up to three bins off at the far end.
 */
static uint32_t glibc_scale(const struct gmon_histogram *histogram)
{
    uint64_t range = histogram->high - histogram->low;
    uint64_t table_size = (uint64_t)histogram->bin_count * BIN_SIZE;

    if (range % 4 || table_size - range / 2 >= sizeof(uint64_t) || table_size >= range)
        return 0;
    return (uint32_t)((float)table_size / (float)range * SCALE_OF_ONE);
}

static bool take_gnu_histogram(struct gmon_reader *reader, uint64_t offset)
{
    struct gmon_histogram histogram = {.offset = offset,
                                       .is_big_endian = reader->file.is_big_endian};

    histogram.low = take_word(reader);
    histogram.high = take_word(reader);
    histogram.bin_count = (uint32_t)take(reader, sizeof(uint32_t));
    histogram.rate = (uint32_t)take(reader, sizeof(uint32_t));
    const uint8_t *unit = bytes_take(&reader->bytes, UNIT_NAME_SIZE + 1);
    histogram.bins = bytes_take(&reader->bytes, (uint64_t)histogram.bin_count * BIN_SIZE);
    if (!unit || !histogram.bins || histogram.high < histogram.low)
        return false;

    if (memcmp(unit, "seconds", strlen("seconds")) != 0)
        histogram.rate = 0;
    histogram.scale = glibc_scale(&histogram);
    vector_push(&reader->file.histograms, histogram);
    return true;
}

static bool take_gnu_record(struct gmon_reader *reader, size_t block_count_size)
{
    uint64_t offset = position(reader);

    switch (take(reader, 1)) {
    case TAG_HISTOGRAM:
        return take_gnu_histogram(reader, offset);
    case TAG_ARC:
        return take_arc(reader, offset, sizeof(uint32_t));
    case TAG_BLOCKS: {
        uint64_t count = take(reader, block_count_size);
        reader->file.has_blocks = true;
        return count <= UINT32_MAX &&
               bytes_take(&reader->bytes, count * 2 * reader->file.word_size) &&
               !reader->bytes.failed;
    }
    default:
        return false;
    }
}

static uint64_t sum_bins(const struct gmon_histogram *histogram)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < histogram->bin_count; i++)
        sum += gmon_bin(histogram, i);
    return sum;
}

/* OpenOCD writes little-endian bins for any target. Read the wrong way, counts are far larger. */
static void choose_bin_order(struct gmon_file *file)
{
    if (!file->is_big_endian || file->word_size != 4 || file->arcs.count ||
        file->histograms.count != 1 || file->histograms.items[0].scale)
        return;

    struct gmon_histogram swapped = file->histograms.items[0];
    swapped.is_big_endian = false;
    if (sum_bins(&swapped) < sum_bins(&file->histograms.items[0]))
        file->histograms.items[0] = swapped;
}

/* glibc counts basic blocks in a word, where gprof expects four bytes: that is the variant. */
static void parse_gnu(struct gmon_reader *reader, bool is_variant)
{
    bytes_take(&reader->bytes, GNU_MAGIC_SIZE);
    uint64_t version = take(reader, sizeof(uint32_t));
    if (!bytes_take(&reader->bytes, SPARE_SIZE) || version > 1)
        return;

    do
        reader->file.sound_size = position(reader);
    while (bytes_left(&reader->bytes) &&
           take_gnu_record(reader, is_variant ? reader->file.word_size : sizeof(uint32_t)));
    choose_bin_order(&reader->file);
}

/* With no magic number to go by, the header has to make sense. The variant pads the old one. */
static bool take_bsd_header(struct gmon_reader *reader, bool is_variant, uint64_t file_size,
                            struct gmon_histogram *histogram)
{
    *histogram = (struct gmon_histogram){.is_big_endian = reader->file.is_big_endian};
    histogram->low = take_word(reader);
    histogram->high = take_word(reader);
    uint64_t size = take(reader, sizeof(uint32_t));

    struct bytes old_end = reader->bytes;
    bool is_new = take(reader, sizeof(uint32_t)) == BSD_VERSION;
    reader->file.layout = is_new ? GMON_BSD_4_4 : GMON_OLD_BSD;
    if (is_new) {
        histogram->rate = (uint32_t)take(reader, sizeof(uint32_t));
        bytes_take(&reader->bytes, SPARE_SIZE);
    } else if (!is_variant) {
        reader->bytes = old_end;
    }

    uint64_t range = histogram->high - histogram->low;
    histogram->bin_count = (uint32_t)((size - position(reader)) / BIN_SIZE);
    if (reader->bytes.failed || size < position(reader) || size > file_size ||
        histogram->high <= histogram->low)
        return false;
    return is_new || (size % BIN_SIZE == 0 && histogram->bin_count && range <= UINT32_MAX &&
                      histogram->bin_count <= range && range / histogram->bin_count <= 256 &&
                      (file_size - size) % (3 * reader->file.word_size) == 0);
}

/* 64-bit MinGW has a 4-byte count, and leaves the padding after it uninitialised. */
static void drop_padding(struct gmon_file *file)
{
    bool has_junk = false;

    vector_each(arc, &file->arcs)
        has_junk = has_junk || arc->count > UINT32_MAX;
    if (!has_junk || file->layout != GMON_BSD_4_4 || file->is_big_endian)
        return;

    /* A real count that large takes minutes of calls, and those leave samples. */
    const struct gmon_histogram *histogram = &file->histograms.items[0];
    uint64_t possible =
        (sum_bins(histogram) + 1) * (UINT64_C(1000000000) / MAX(histogram->rate, 1));
    has_junk = false;
    vector_each(arc, &file->arcs)
        has_junk = has_junk || (arc->count > UINT32_MAX && arc->count > possible);
    vector_each(arc, &file->arcs)
        arc->count &= has_junk ? UINT32_MAX : UINT64_MAX;
}

static void parse_bsd(struct gmon_reader *reader, bool is_variant)
{
    struct gmon_histogram histogram;
    if (!take_bsd_header(reader, is_variant, bytes_left(&reader->bytes), &histogram))
        return;

    histogram.bins = bytes_take(&reader->bytes, (uint64_t)histogram.bin_count * BIN_SIZE);
    vector_push(&reader->file.histograms, histogram);
    do
        reader->file.sound_size = position(reader);
    while (bytes_left(&reader->bytes) &&
           take_arc(reader, position(reader), reader->file.word_size));
    drop_padding(&reader->file);
}

/* The bits of a guess. The variants are all of 64-bit targets. */
enum {
    GUESS_BIG_ENDIAN = 1,
    GUESS_WIDE = 2,
    GUESS_VARIANT = 4,
    GUESSES = 6,
};

static struct gmon_reader start_reading(struct bytes contents, unsigned guess)
{
    return (struct gmon_reader){
        .bytes = contents,
        .start = contents.next,
        .file.word_size = guess & (GUESS_WIDE | GUESS_VARIANT) ? 8 : 4,
        .file.is_big_endian = guess & GUESS_BIG_ENDIAN,
    };
}

static bool has_gnu_magic(struct bytes start)
{
    const uint8_t *magic = bytes_take(&start, GNU_MAGIC_SIZE);
    uint32_t version = (uint32_t)bytes_fixed(&start, sizeof(version));

    return magic && memcmp(magic, GNU_MAGIC, GNU_MAGIC_SIZE) == 0 &&
           (version <= 1 || __builtin_bswap32(version) == 1);
}

bool gmon_recognise(struct bytes start, uint64_t file_size)
{
    for (unsigned guess = 0; guess < GUESSES; guess++) {
        struct gmon_reader reader = start_reading(start, guess);
        struct gmon_histogram histogram;
        if (take_bsd_header(&reader, guess & GUESS_VARIANT, file_size, &histogram))
            return true;
    }
    return has_gnu_magic(start);
}

/*
 * Read with the wrong word size, a run of empty bins can pass for any number of empty histograms.
 * So a named unit or a version number counts for most, and then how far the records make sense.
 */
static bool is_better(const struct gmon_file *a, const struct gmon_file *b)
{
    bool a_has_rate = a->histograms.count && a->histograms.items[0].rate;
    bool b_has_rate = b->histograms.count && b->histograms.items[0].rate;

    if (a_has_rate != b_has_rate)
        return a_has_rate;
    return a->sound_size != b->sound_size ? a->sound_size > b->sound_size
                                          : a->histograms.count < b->histograms.count;
}

bool gmon_parse(struct bytes contents, struct gmon_file *file)
{
    *file = (struct gmon_file){0};
    for (unsigned guess = 0; guess < GUESSES; guess++) {
        struct gmon_reader reader = start_reading(contents, guess);
        if (has_gnu_magic(contents))
            parse_gnu(&reader, guess & GUESS_VARIANT);
        else
            parse_bsd(&reader, guess & GUESS_VARIANT);

        struct gmon_file worse = reader.file;
        if (is_better(&reader.file, file)) {
            worse = *file;
            *file = reader.file;
        }
        gmon_file_free(&worse);
    }
    return file->histograms.count || file->arcs.count ||
           (file->sound_size && file->sound_size == bytes_left(&contents));
}

void gmon_file_free(struct gmon_file *file)
{
    vector_free(&file->histograms);
    vector_free(&file->arcs);
}

uint64_t gmon_bin_start(const struct gmon_histogram *histogram, size_t index)
{
    uint64_t range = histogram->high - histogram->low;
    uint64_t count = MAX(histogram->bin_count, 1);

    if (histogram->scale)
        return histogram->low +
               2 * (((uint64_t)index * SCALE_OF_ONE + histogram->scale - 1) / histogram->scale);
    return histogram->low + range / count * index + (range % count * index + count - 1) / count;
}

const char *gmon_layout_name(enum gmon_layout layout)
{
    static const char *const names[] = {"GNU", "4.4BSD", "old BSD"};
    return names[layout];
}
