#include "views/replay/fold.h"

#define LONGEST_PERIOD 256 /* lines */
#define LOOKAHEAD (2 * (size_t)LONGEST_PERIOD)

struct held_line {
    uint64_t key;
    char *text;
};

struct folder {
    const struct output *output;
    struct output scratch;
    char *written;
    size_t written_size;

    VECTOR(struct held_line) held;
    size_t next; /* of those */

    uint64_t pattern[LONGEST_PERIOD]; /* the keys of the lines that were printed once */
    size_t period;                    /* or 0 */
    uint64_t repeats;
};

struct folder *folder_create(const struct output *output)
{
    struct folder *folder = memory_new(struct folder);

    folder->output = output;
    folder->scratch = *output;
    folder->scratch.file = open_memstream(&folder->written, &folder->written_size);
    if (!folder->scratch.file)
        abort();
    return folder;
}

const struct output *folder_output(struct folder *folder)
{
    return &folder->scratch;
}

static size_t held_count(const struct folder *folder)
{
    return folder->held.count - folder->next;
}

static uint64_t key_at(const struct folder *folder, size_t index)
{
    return folder->held.items[folder->next + index].key;
}

static void release(struct folder *folder, size_t count, bool is_printed)
{
    for (; count; count--) {
        AUTO_FREE char *text = folder->held.items[folder->next++].text;
        if (is_printed)
            fputs(text, folder->output->file);
    }
}

/* The shortest run of lines that comes twice from here on, or 0. One line must come thrice. */
static size_t find_period(const struct folder *folder)
{
    for (size_t period = 1; period <= MIN(held_count(folder) / 2, LONGEST_PERIOD); period++) {
        size_t needed = MAX(period, 2);
        size_t same = 0;
        while (same < needed && period + same < held_count(folder) &&
               key_at(folder, same) == key_at(folder, period + same))
            same++;
        if (same == needed)
            return period;
    }
    return 0;
}

static bool repeats_pattern(const struct folder *folder)
{
    for (size_t i = 0; i < folder->period; i++) {
        if (i == held_count(folder) || key_at(folder, i) != folder->pattern[i])
            return false;
    }
    return true;
}

static void advance(struct folder *folder)
{
    if (folder->period && repeats_pattern(folder)) {
        release(folder, folder->period, false);
        folder->repeats++;
    } else if (folder->period) {
        output_line(folder->output, INK_FAINT, "%15s the last %zu line%s, %s more time%s", "...",
                    folder->period, units_plural(folder->period), units_count(folder->repeats).text,
                    units_plural(folder->repeats));
        folder->period = 0;
    } else {
        folder->period = find_period(folder);
        folder->repeats = 0;
        for (size_t i = 0; i < folder->period; i++)
            folder->pattern[i] = key_at(folder, i);
        release(folder, MAX(folder->period, 1), true);
    }
}

void folder_take(struct folder *folder, uint64_t key)
{
    fflush(folder->scratch.file);
    vector_push(&folder->held,
                (struct held_line){key, text_copy_bytes(folder->written, folder->written_size)});
    rewind(folder->scratch.file);

    while (held_count(folder) >= LOOKAHEAD)
        advance(folder);
    if (folder->next >= LOOKAHEAD) {
        vector_drop_leading(&folder->held, folder->next);
        folder->next = 0;
    }
}

void folder_finish(struct folder *folder)
{
    if (!folder)
        return;

    while (held_count(folder) || folder->period)
        advance(folder);
    fclose(folder->scratch.file);
    free(folder->written);
    vector_free(&folder->held);
    free(folder);
}
