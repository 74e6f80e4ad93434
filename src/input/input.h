/* The files that a reading command was given, as one filtered stream. */
#ifndef INPUT_INPUT_H
#define INPUT_INPUT_H

#include "decode/format.h"
#include "input/filters/filter.h"
#include "symbols/image_cache.h"

#define DEFAULT_RECORDING "profile.sonde"

struct input {
    /* Options set these. */
    struct image_cache images;
    struct filter filter;
    const char *format_name;
    int track;         /* an enum track_kind; TRACK_KINDS for the most useful */
    int unit;          /* an enum unit; UNITS for each file's own */
    int show;          /* an enum shown_time */
    bool wants_states; /* beside the chosen track, for a timeline */
    bool needs_states; /* likewise, even if --track names another */
    bool shows_inlined;
    bool hides_inlined;
    bool wants_all_tracks; /* unless one is named */
    bool wants_timeline;   /* and no totals */
    bool wants_blocks;
    bool wants_steps;
    bool wants_only_totals;
    bool wants_durations; /* of single calls, besides the totals */
    bool is_raw;          /* with the probes' cost left in */
    bool wants_stored_events;
    bool ignores_threads; /* so several files' need not be told apart */
    VECTOR(void *) format_settings;

    text_list paths;
    VECTOR(int) copies; /* by file: of a pipe, which can be read only once; or -1 */
    int descriptor;     /* of the file that is being read, or -1 */
    size_t ordinal;     /* 1 + its index; 0 before the first, and after a switch */
    struct format_input current;
    struct sidecar_files sidecars; /* of that file */
    char *member_name;             /* what it is called, if it came from an archive */
    const struct filter *active_filter;
};

/* Adds the groups of options that say how to read files, which point into `input`. */
void input_start(struct input *input, option_group_list *groups);

/* After the options are parsed. With no paths, the file is DEFAULT_RECORDING. */
bool input_prepare(struct input *input, const text_list *paths, struct error *error);

/* For an input of one file: makes later passes read another. */
void input_switch_to(struct input *input, const char *path);

/* May be called again for another pass, once the stream is closed. */
struct stream *input_open(struct input *input, const struct filter *filter, struct error *error);

/* Opens one file into `input->current`, and returns its format. */
const struct format *input_recognise(struct input *input, size_t index, struct error *error);

/* Whether a file is among those read so far: a profile, one beside it, a binary or a list. */
bool input_reads(const struct input *input, const char *path);

/* Whether any format's own option was given. */
bool input_has_format_settings(const struct input *input);

void input_free(struct input *input);

#endif
