#include "input/input.h"

#include "decode/table.h"
#include "input/archive.h"
#include "input/inlined.h"
#include "input/merge.h"
#include "os/compressed.h"
#include "os/files.h"
#include "os/text_file.h"
#include "symbols/load_bias.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct option_spec input_options[] = {
    {"input-format", 0, OPTION_TEXT, offsetof(struct input, format_name), "NAME",
     "read the files as this, whatever they look like"},
    {"track", 0, OPTION_CHOICE, offsetof(struct input, track), TRACK_CHOICES,
     "the kind of events to show, of several (default: the most useful)"},
    {"show", 0, OPTION_CHOICE, offsetof(struct input, show), SHOW_CHOICES,
     "processor time, waiting time or both (default: cpu)"},
    {"unit", 0, OPTION_CHOICE, offsetof(struct input, unit), UNIT_CHOICES,
     "one of the units that the recording offers"},
    {"inlined", 0, OPTION_FLAG, offsetof(struct input, shows_inlined), NULL,
     "give inlined functions frames of their own"},
    {"no-inlined", 0, OPTION_FLAG, offsetof(struct input, hides_inlined), NULL,
     "charge inlined functions to the functions that contain them"},
    {0},
};

/* The index of the first format that has the same options, and so holds the settings. */
static size_t owner_of_options(const struct format *format)
{
    size_t index = 0;

    while (format_table[index]->options != format->options)
        index++;
    return index;
}

void input_start(struct input *input, option_group_list *groups)
{
    *input = (struct input){
        .track = TRACK_KINDS, .unit = UNITS, .descriptor = -1, .active_filter = &input->filter};

    vector_push(groups, (struct option_group){"Input", input_options, input});
    vector_push(groups, (struct option_group){NULL, symbol_search_options, &input->images.search});
    for (const struct format *const *format = format_table; *format; format++) {
        void *settings = memory_zeroed(1, (*format)->settings_size + 1);
        vector_push(&input->format_settings, settings);
        if ((*format)->options && format == format_table + owner_of_options(*format))
            vector_push(groups, (struct option_group){NULL, (*format)->options, settings});
    }
}

bool input_prepare(struct input *input, const text_list *paths, struct error *error)
{
    vector_each(path, paths)
        vector_push(&input->paths, text_copy(*path));
    if (!paths->count)
        vector_push(&input->paths, text_copy(DEFAULT_RECORDING));
    while (input->copies.count < input->paths.count)
        vector_push(&input->copies, -1);

    return image_cache_load(&input->images, error);
}

void input_switch_to(struct input *input, const char *path)
{
    text_replace(&input->paths.items[0], text_copy(path));
    if (input->copies.items[0] >= 0)
        close(input->copies.items[0]);
    input->copies.items[0] = -1;
    input->ordinal = 0;
}

/* From here on, the file is the recording that the archive holds. */
static bool open_archive(struct input *input, struct error *error)
{
    struct format_input *file = &input->current;
    struct sidecar_file recording;
    if (!archive_open(file, &recording, error))
        return error_prefix(error, "%s", file->path);

    close(input->descriptor);
    text_replace(&input->member_name, recording.name);
    input->descriptor = file->descriptor = recording.descriptor;
    file->size = (uint64_t)lseek(file->descriptor, 0, SEEK_END);
    file->path = input->member_name;
    return true;
}

static bool open_file(struct input *input, size_t index, struct error *error)
{
    const char *path = input->paths.items[index];
    int *copy = &input->copies.items[index];
    struct stat status;

    if (input->ordinal != 1 + index)
        image_cache_next_profile(&input->images, input->wants_blocks);
    input->ordinal = 1 + index;
    if (input->descriptor >= 0)
        close(input->descriptor);
    input->descriptor =
        *copy >= 0 ? fcntl(*copy, F_DUPFD_CLOEXEC, 0) : file_open_seekable(path, error);
    if (input->descriptor < 0 && error->code == ERROR_NOT_FOUND &&
        strcmp(path, DEFAULT_RECORDING) == 0)
        error_advise(error, "record first, as in `sonde record calls -- ./app`, or name a file");
    if (input->descriptor < 0)
        return false;
    if (fstat(input->descriptor, &status) != 0)
        return error_set_system(error, "cannot read %s", path);

    if (*copy < 0 && !status.st_nlink)
        *copy = fcntl(input->descriptor, F_DUPFD_CLOEXEC, 0);

    /* It is unpacked anew for each pass, so that many files need only the room of one. */
    path = strcmp(path, "-") == 0 ? "standard input" : path;
    if (!compressed_unpack(&input->descriptor, path, error))
        return false;
    if (fstat(input->descriptor, &status) != 0)
        return error_set_system(error, "cannot read %s", path);

    input->current = (struct format_input){
        .descriptor = input->descriptor,
        .size = (uint64_t)status.st_size,
        .path = path,
        .images = &input->images,
        .unit = (enum unit)input->unit,
        .shows_inlined = input->shows_inlined && !input->hides_inlined,
        .hides_inlined = input->hides_inlined,
        .wants_blocks = input->wants_blocks,
        .wants_steps = input->wants_steps,
        .ignores_times = input->wants_only_totals && !input->wants_durations &&
                         !filter_cuts_time(input->active_filter) &&
                         !input->active_filter->min_time && !input->active_filter->copies_phases,
        .is_raw = input->is_raw,
        .ignores_lines = input->wants_only_totals && input->paths.count == 1,
        .wants_stored_events = input->wants_stored_events,
        .sidecars = &input->sidecars,
        .every_setting = input->format_settings.items,
    };
    sidecar_files_free(&input->sidecars);
    return !archive_recognise(input->descriptor) || open_archive(input, error);
}

static int guess_format(struct format_input *file, struct error *error)
{
    uint8_t start[FORMAT_SNIFF_SIZE];
    ssize_t size = file_read_at(file->descriptor, start, sizeof(start), 0);

    if (size < 0) {
        error_set_system(error, "cannot read %s", file->path);
    } else if (size == 0) {
        error_set(error, ERROR_MALFORMED, "%s is empty", file->path);
        error_advise(error, "the program that made it wrote nothing; record again");
    } else if (size >= SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0) {
        error_set(error, ERROR_USAGE, "%s is a program, not a profile", file->path);
        error_advise(error, "name the profile, and pass the program with --elf");
    } else {
        for (int i = 0; format_table[i]; i++) {
            const struct format *format = format_table[i];
            file->settings = file->every_setting[owner_of_options(format)];
            if ((!format->recognise || format->recognise(bytes_over(start, (size_t)size))) &&
                (!format->confirm || format->confirm(file)))
                return i;
        }

        if (text_is_marked_wide(bytes_over(start, (size_t)size))) {
            error_set(error, ERROR_UNSUPPORTED,
                      "%s is UTF-16 text, and no profile that sonde recognises", file->path);
            error_advise(error, "a Windows shell's > does that to a binary file: copy it again");
            return -1;
        }

        AUTO_FREE char *names = format_table_names();
        error_set(error, ERROR_UNSUPPORTED,
                  "%s is not a profile in any format that sonde recognises", file->path);
        error_advise(error, "if it is one, say which with --input-format: %s", names);
    }
    return -1;
}

const struct format *input_recognise(struct input *input, size_t index, struct error *error)
{
    if (!open_file(input, index, error))
        return NULL;

    int format = input->format_name ? format_table_find(input->format_name, error)
                                    : guess_format(&input->current, error);
    if (format < 0)
        return NULL;

    input->current.settings = input->format_settings.items[owner_of_options(format_table[format])];
    return format_table[format];
}

/* A decoder that can count in another unit has done so already. Samples switch here. */
static bool choose_unit(struct track_type *type, enum unit wanted)
{
    type->is_unit_chosen = wanted != UNITS;
    if (track_type_is_sampled(type) && (wanted == UNIT_SAMPLES || wanted == type->weight_unit))
        type->unit = wanted;
    return wanted == UNITS || wanted == type->unit;
}

static bool check_unit(struct track_type *type, enum unit wanted, struct error *error)
{
    if (choose_unit(type, wanted))
        return true;

    error_set(error, ERROR_UNSUPPORTED, "it has no figures in %s", unit_name(wanted));
    if (track_type_is_sampled(type) && type->weight_unit != UNIT_SAMPLES)
        return error_advise(error, "it offers samples and %s", unit_name(type->weight_unit));
    return error_advise(error, "it offers %s", unit_name(type->unit));
}

static struct stream *apply_inlining(struct input *input, struct stream *stream)
{
    if (input->hides_inlined)
        return inlined_hide(stream);

    /* A trace gives blocks unasked only where they are to become inlined functions. */
    if (stream->choice.type->capabilities & HAS_BLOCKS && !input->wants_blocks)
        return inlined_trace(stream, &input->images);
    if (input->shows_inlined && !(stream->choice.type->capabilities & HAS_BLOCKS))
        return inlined_show(stream, &input->images);
    return stream;
}

static struct stream *open_part(void *context, size_t index, const struct selection *selection,
                                struct error *error)
{
    struct input *input = context;
    const struct format *format = input_recognise(input, index, error);
    struct stream *stream = format ? format->open(&input->current, error) : NULL;
    if (!stream)
        return NULL;

    struct catalog *catalog = stream->catalog;
    vector_each(type, &catalog->types)
        choose_unit(*type, input->current.unit);
    if (!selection)
        return stream;

    for (const struct format *const *other = format_table; *other; other++) {
        if ((*other)->warn_of_unused_options && (*other)->options != format->options)
            (*other)->warn_of_unused_options(input->format_settings.items[owner_of_options(*other)],
                                             diagnostics_of(catalog));
    }

    if (load_bias_check(&input->images, catalog, error) &&
        selection_choose(selection, stream, error) &&
        check_unit(stream->choice.type, input->current.unit, error)) {
        stream = apply_inlining(input, selection_apply(stream));
        stream = filter_apply(input->active_filter, stream, error);
    } else {
        stream->close(stream);
        stream = NULL;
    }
    if (!stream)
        error_prefix(error, "%s", input->current.path);
    return stream;
}

struct stream *input_open(struct input *input, const struct filter *filter, struct error *error)
{
    bool is_default = input->track == TRACK_KINDS;
    struct selection selection = {input->track,
                                  is_default,
                                  is_default && input->wants_all_tracks,
                                  input->wants_timeline || filter->min_time,
                                  (enum shown_time)input->show,
                                  input->wants_states || input->needs_states,
                                  input->needs_states,
                                  input->wants_blocks};

    input->active_filter = filter;
    if (input->paths.count == 1)
        return open_part(input, 0, &selection, error);

    struct merge_parts parts = {input->paths.count,  input->paths.items,    open_part, input,
                                input->wants_blocks, input->ignores_threads};
    struct stream *stream = merge_open(&parts, &selection, error);
    if (stream)
        filter_defer(filter, &stream->choice);
    return stream;
}

/* By its path, or with a null one by its descriptor. */
static bool is_same_file(const struct stat *file, const char *path, int descriptor)
{
    struct stat other;

    return (path ? stat(path, &other) : fstat(descriptor, &other)) == 0 &&
           other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

bool input_reads(const struct input *input, const char *path)
{
    struct stat file;
    bool is_read = false;
    if (strcmp(path, "-") == 0 || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;

    vector_each(name, &input->paths)
        is_read |= is_same_file(&file, strcmp(*name, "-") == 0 ? NULL : *name, STDIN_FILENO);
    vector_each(sidecar, &input->sidecars.files)
        is_read |= is_same_file(&file, NULL, sidecar->descriptor);
    vector_each(image, &input->images.named)
        is_read |= is_same_file(&file, (*image)->path, -1);
    vector_each(image, &input->images.found)
        is_read |= is_same_file(&file, (*image)->path, -1);
    return is_read;
}

bool input_has_format_settings(const struct input *input)
{
    for (size_t i = 0; format_table[i]; i++) {
        const uint8_t *settings = input->format_settings.items[i];
        for (size_t byte = 0; byte < format_table[i]->settings_size; byte++) {
            if (settings[byte])
                return true;
        }
    }
    return false;
}

void input_free(struct input *input)
{
    vector_each(copy, &input->copies) {
        if (*copy >= 0)
            close(*copy);
    }
    if (input->descriptor >= 0)
        close(input->descriptor);
    vector_each(settings, &input->format_settings)
        free(*settings);
    vector_free(&input->format_settings);
    vector_free(&input->copies);
    text_list_free(&input->paths);
    sidecar_files_free(&input->sidecars);
    free(input->member_name);
    image_cache_free(&input->images);
}
