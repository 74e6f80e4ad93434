/* A kind of file that can be read as a stream. */
#ifndef DECODE_FORMAT_H
#define DECODE_FORMAT_H

#include "base/bytes.h"
#include "base/options.h"
#include "decode/sidecar_files.h"
#include "model/stream.h"

#include <stdio.h>

/* How much of a file's start a format gets to recognise it by. */
#define FORMAT_SNIFF_SIZE 65536

struct image_cache;

/* The descriptor, the path and the rest outlive the stream, and stay the caller's. */
struct format_input {
    int descriptor; /* a regular file, to be read with file_read_at() */
    uint64_t size;
    const char *path; /* for messages, and to find files beside it */
    struct image_cache *images;
    const void *settings; /* of the format's own options */
    enum unit unit;       /* what --unit asks for, or UNITS */
    bool shows_inlined;   /* --inlined, which a format may leave to a later stage */
    bool hides_inlined;   /* --no-inlined, likewise */
    bool wants_blocks;
    bool wants_steps;   /* see enum step_value */
    bool ignores_times; /* the reader only adds events up, so they may come late and in bulk */
    bool is_raw;        /* and leaves the probes' cost in */
    bool ignores_lines; /* nor does it look at source lines until the stream has ended */
    bool wants_stored_events; /* a recording's, with no stage between them and its chunks */
    struct sidecar_files *sidecars;

    void *const *every_setting; /* each format's, in the order of their table; may be null */
};

struct format {
    const char *name;

    /*
     * Options that every reading command then takes; may be null, or shared with other formats.
     * The settings start all zero.
     */
    const struct option_spec *options;
    size_t settings_size;

    /* Called when the file is of a format that lacks those options. May be null. */
    void (*warn_of_unused_options)(const void *settings, struct diagnostics *diagnostics);

    /* A file is of this format if its start says so and a closer look agrees. One may be null. */
    bool (*recognise)(struct bytes start);
    bool (*confirm)(const struct format_input *input);

    struct stream *(*open)(const struct format_input *input, struct error *error);

    /* Lists packets for `sonde dump`, which otherwise lists the stream's events. May be null. */
    bool (*dump)(const struct format_input *input, FILE *output, struct error *error);

    /* If set, `dump` applies only to the files of which this is true. */
    bool (*has_packets)(const struct format_input *input);
};

#endif
