/* Folded stacks: on each line, a stack's names with semicolons between, a blank, and a number. */
#include "decode/imported/line_reader.h"
#include "decode/imported/measure.h"
#include "decode/table.h"
#include "os/text_file.h"

#include <ctype.h>

#define LINES_A_STEP 1024

/* Counts of samples are rarely this large on average. Nanoseconds and cycles usually are. */
#define LARGEST_LIKELY_COUNT 20000

struct folded_settings {
    const char *unit; /* or null */
};

static const struct option_spec folded_options[] = {
    {"folded-unit", 0, OPTION_TEXT, offsetof(struct folded_settings, unit), "NAME",
     "what the numbers of folded stacks count, such as us, ms or bytes"},
    {0},
};

struct folded_line {
    char *stack;
    uint64_t figure;
    bool has_fraction;
    bool has_two_figures; /* or the last name ends in a blank and a number */
};

struct folded {
    struct importer importer;
    struct line_reader lines;
    struct imported_measure measure;
    id_list frames;
    uint64_t stacks;
    uint64_t paired_stacks;
    uint64_t titles;
    uint64_t strays;
    uint64_t first_stray;
    bool is_unit_assumed;
};

static bool is_comment(const char *line)
{
    return !*line || (*line == '#' && !strchr(line, ';'));
}

static char *last_word(char *start, char *end)
{
    while (end > start && !isblank((unsigned char)end[-1]))
        end--;
    return end;
}

/* Cuts the number off the line, which has no indentation. */
static bool parse_line(char *text, struct folded_line *line)
{
    char *end = last_word(text, text + strlen(text));
    char *cursor = end;
    *line = (struct folded_line){text};
    if (end == text || !line_take_number(&cursor, &line->figure))
        return false;

    if (*cursor == '.') {
        cursor += 1 + strspn(cursor + 1, "0");
        line->has_fraction = isdigit((unsigned char)*cursor);
        cursor += strspn(cursor, "0123456789");
    }
    if (*cursor)
        return false;

    while (isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';

    const char *word = last_word(text, end);
    line->has_two_figures = word != text && !word[strspn(word, "0123456789")];
    return true;
}

/* A sample with no frames is folded to a blank and its number. */
static bool parse_empty_stack(char *text, struct folded_line *line)
{
    char *cursor = text + 1;

    *line = (struct folded_line){text};
    return *text == ' ' && line_take_number(&cursor, &line->figure) && !*cursor;
}

static bool has_letter(const char *text)
{
    while (*text && !isalpha((unsigned char)*text))
        text++;
    return *text;
}

/* Lines that have no semicolon look like much other text, so then every line has to fit. */
static bool recognise_folded(struct bytes start)
{
    struct line_reader reader = {0};
    struct folded_line line;
    uint64_t stacks = 0;
    uint64_t chains = 0;
    uint64_t strays = 0;
    uint64_t titles = 0;
    uint64_t empty = 0;

    line_reader_start_on(&reader, start);
    for (char *text; (text = line_reader_next(&reader));) {
        if (parse_empty_stack(text, &line)) {
            empty++;
            continue;
        }

        text = line_skip_blanks(text);
        if (is_comment(text))
            continue;

        bool fits = parse_line(text, &line) && has_letter(line.stack);
        stacks += fits;
        chains += fits && strchr(line.stack, ';');
        strays += !fits;
        titles += !stacks;
    }
    line_reader_free(&reader);
    return chains ? stacks > 2 * (strays - MIN(titles, TITLE_LINES)) : stacks && !strays && !empty;
}

static void put_stack(struct folded *folded, const struct folded_line *line)
{
    struct importer *importer = &folded->importer;

    folded->frames.count = 0;
    for (char *end = line->stack + strlen(line->stack); end;) {
        char *separator = memrchr(line->stack, ';', (size_t)(end - line->stack));
        char *name = separator ? separator + 1 : line->stack;

        *end = '\0';
        if (*name && importer_check_depth(importer, folded->frames.count + 1))
            vector_push(&folded->frames,
                        importer_function(importer, &(struct function){name, NO_MODULE}));
        end = separator;
    }

    importer_set_stack(importer, 0, 0, &folded->frames);
    if (track_type_is_sampled(importer->type))
        importer_put_samples(importer, line->figure, line->figure);
    else
        importer_put_totals(importer, 0, measure_convert(&folded->measure, importer, line->figure));
}

static void take_line(struct folded *folded, char *text)
{
    char unknown[] = IMPORTER_UNKNOWN;
    struct folded_line line;
    bool is_empty = parse_empty_stack(text, &line);

    text = line_skip_blanks(text);
    if (is_comment(text))
        return;

    if (is_empty) {
        line.stack = unknown;
    } else if (!parse_line(text, &line)) {
        folded->first_stray = folded->strays++ ? folded->first_stray : folded->lines.number;
        folded->titles += !folded->stacks && !strchr(text, ';');
        return;
    }
    if (line.has_fraction) {
        importer_fail(&folded->importer, ERROR_UNSUPPORTED,
                      "line %s ends in a fraction, and sonde's figures are whole numbers",
                      units_count(folded->lines.number).text);
        error_advise(&folded->importer.error, "multiply the numbers, to give them a smaller unit");
        return;
    }

    folded->stacks++;
    folded->paired_stacks += line.has_two_figures;
    if (line.figure)
        put_stack(folded, &line);
}

static void judge_file(struct folded *folded)
{
    struct importer *importer = &folded->importer;
    struct diagnostics *diagnostics = diagnostics_of(importer->stream.catalog);

    if (!folded->stacks) {
        importer_fail(importer, ERROR_MALFORMED, "it has no folded stacks");
        error_advise(&importer->error, "expected lines such as: main;parse;read_token 12");
    } else if (folded->stacks > 1 && folded->paired_stacks == folded->stacks) {
        importer_fail(importer, ERROR_UNSUPPORTED,
                      "every line ends in two numbers, as in a comparison of two profiles");
        error_advise(&importer->error, "give the two profiles to `sonde diff` instead");
    }

    if (folded->strays > MIN(folded->titles, TITLE_LINES))
        diagnostics_add_gaps(diagnostics,
                             MESSAGE("folded-unreadable",
                                     "lines that do not end in a whole number are left out, the "
                                     "first at line {line}",
                                     folded->first_stray),
                             "write each as a stack, a blank and digits, as in: main;parse 1200",
                             folded->strays, 0);
    if (folded->is_unit_assumed && importer->total / MAX(folded->stacks, 1) > LARGEST_LIKELY_COUNT)
        diagnostics_warn(diagnostics, "folded-unit-assumed",
                         "folded stacks do not say what their numbers count, and these are large "
                         "for counts of samples; if they are something else, say so, as with "
                         "--folded-unit us");
}

static enum step step_folded(struct stream *stream, struct sink *sink, struct error *error)
{
    struct folded *folded = CONTAINER_OF(stream, struct folded, importer.stream);
    struct importer *importer = &folded->importer;
    bool is_last = false;

    importer_begin_step(importer, sink);
    for (size_t i = 0; i < LINES_A_STEP && !is_last && !importer->failed; i++) {
        char *text = line_reader_next(&folded->lines);
        is_last = !text;
        if (text)
            take_line(folded, text);
    }
    if (!line_reader_check(&folded->lines, error))
        return STEP_FAILED;

    if (is_last && !importer->has_ended)
        judge_file(folded);
    stream->progress = line_reader_progress(&folded->lines);
    return importer_end_step(importer, is_last, error);
}

static void close_folded(struct stream *stream)
{
    struct folded *folded = CONTAINER_OF(stream, struct folded, importer.stream);

    importer_free(&folded->importer);
    line_reader_free(&folded->lines);
    vector_free(&folded->frames);
    free(folded);
}

static struct stream *open_folded(const struct format_input *input, struct error *error)
{
    struct folded *folded = memory_new(struct folded);
    struct importer *importer = &folded->importer;
    const struct folded_settings *settings = input->settings;
    (void)error;

    importer_start(importer, "folded", input->path);
    importer->stream.step = step_folded;
    importer->stream.close = close_folded;
    line_reader_start(&folded->lines, input);

    folded->is_unit_assumed = input->unit == UNITS && !settings->unit;
    folded->measure = settings->unit ? measure_find(settings->unit, "")
                                     : (struct imported_measure){"", "", input->unit, 1};
    if (!folded->is_unit_assumed && folded->measure.unit != UNIT_SAMPLES)
        measure_give_totals(&folded->measure, importer);
    importer_track(importer, &(struct thread){0});
    return &importer->stream;
}

const struct format folded_format = {
    .name = "folded",
    .options = folded_options,
    .settings_size = sizeof(struct folded_settings),
    .recognise = recognise_folded,
    .open = open_folded,
};
