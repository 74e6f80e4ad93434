/* The layouts of gmon.out. None states its word size or byte order, so each is tried in turn. */
#ifndef DECODE_GMON_PARSE_H
#define DECODE_GMON_PARSE_H

#include "base/bytes.h"

enum gmon_layout {
    GMON_GNU,
    GMON_BSD_4_4,
    GMON_OLD_BSD,
};

struct gmon_histogram {
    uint64_t offset; /* in the file */
    uint64_t low;
    uint64_t high; /* exclusive */
    uint32_t rate; /* samples a second; 0 if unknown, or if they are not of time */
    uint32_t bin_count;
    const uint8_t *bins; /* in the file's bytes */
    bool is_big_endian;

    /* glibc's own mapping of half-words to bins, times 65536; 0 if the bins are evenly spread. */
    uint32_t scale;
};

struct gmon_arc {
    uint64_t offset; /* in the file */
    uint64_t from;   /* a return address, rounded down to two words */
    uint64_t to;
    uint64_t count;
};

struct gmon_file {
    enum gmon_layout layout;
    size_t word_size;
    bool is_big_endian;
    VECTOR(struct gmon_histogram) histograms;
    VECTOR(struct gmon_arc) arcs;
    bool has_blocks;

    uint64_t sound_size; /* up to the first record that is cut or unknown */
};

/* The layouts with no magic number are known by how their header fits the size of the file. */
bool gmon_recognise(struct bytes start, uint64_t file_size);

/* Returns false if no layout fits. Free the file either way; the bytes must outlive it. */
bool gmon_parse(struct bytes contents, struct gmon_file *file);
void gmon_file_free(struct gmon_file *file);

static inline uint32_t gmon_bin(const struct gmon_histogram *histogram, size_t index)
{
    const uint8_t *bin = histogram->bins + 2 * index;
    return histogram->is_big_endian ? bin[0] << 8 | bin[1] : bin[1] << 8 | bin[0];
}

/* The lowest address that falls into a bin. The index may be the bin count. */
uint64_t gmon_bin_start(const struct gmon_histogram *histogram, size_t index);

const char *gmon_layout_name(enum gmon_layout layout);

#endif
