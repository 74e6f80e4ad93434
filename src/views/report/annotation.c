#include "views/report/annotation.h"

#include "base/escape.h"
#include "os/files.h"
#include "symbols/names.h"
#include "views/render/json_result.h"
#include "views/render/short_names.h"
#include "views/render/trust.h"

#include <inttypes.h>

#define COUNTS_FORMAT "%7s %13s  "

/* What has at least one part in this many stands out. */
#define HOT_FRACTION 10

/* Rows that stay on each side of one that has a count: a sample's cause is often just before it. */
#define CONTEXT_ROWS 2
#define FEWEST_FOLDED 3

/* A list that is no longer is read at a glance, so it stays whole. */
#define MOST_UNFOLDED 16

struct annotation {
    const struct profile *profile;
    const struct output *output;
    bool shows_all;
    bool has_folded;
};

static enum unit unit_of(const struct profile *profile)
{
    if (periods_matter(profile->type))
        return profile->type->unit;
    return track_type_is_sampled(profile->type) ? UNIT_SAMPLES : UNIT_INSTRUCTIONS;
}

/* Returns the ink for the rest of the line. */
static enum ink print_counts(uint64_t count, uint64_t whole, const struct output *output)
{
    fprintf(output->file, COUNTS_FORMAT, count ? figure_share(count, whole).text : "",
            count ? units_count(count).text : "");
    return count && count >= whole / HOT_FRACTION ? INK_STRONG : INK_PLAIN;
}

static void print_line(const struct listed_line *line, enum ink ink, const struct output *output)
{
    output_line(output, ink, "%s:%" PRIu32 "%s%s", path_base(line->place.file), line->place.line,
                line->text ? "  " : "", line->text ? line->text : "");
}

static void print_instruction(const struct listed_instruction *listed, enum ink ink,
                              const struct output *output)
{
    AUTO_FREE char *text =
        text_format("  %" PRIx64 "  %s", listed->address, listed->instruction.text);

    if (listed->target_name) {
        AUTO_FREE char *target = name_demangle(listed->target_name);
        AUTO_FREE char *escaped = escape_text(target, ESCAPE_PLAIN);
        size_t taken = (size_t)snprintf(NULL, 0, COUNTS_FORMAT "%s  ", "", "", text);
        AUTO_FREE char *name =
            short_names_fit(&(struct short_names){0}, escaped, output_room(output, taken));
        text_append(&text, "  ", name);
    }
    output_line(output, ink, "%s", text);
}

typedef VECTOR(bool) flag_list;

static bool is_near_count(const flag_list *has_count, size_t row)
{
    size_t end = MIN(row + CONTEXT_ROWS + 1, has_count->count);

    for (size_t i = row - MIN(row, CONTEXT_ROWS); i < end; i++) {
        if (has_count->items[i])
            return true;
    }
    return false;
}

/* If a fold starts at this row, prints its note. Returns how many rows it stands for, or 0. */
static size_t fold_rows(struct annotation *annotation, const flag_list *has_count, size_t row,
                        const char *noun)
{
    size_t count = 0;
    if (annotation->shows_all || has_count->count <= MOST_UNFOLDED)
        return 0;

    while (row + count < has_count->count && !is_near_count(has_count, row + count))
        count++;
    if (count < FEWEST_FOLDED)
        return 0;

    print_counts(0, 0, annotation->output);
    output_line(annotation->output, INK_FAINT, "... %s %s %s", units_count(count).text, noun,
                track_type_is_sampled(annotation->profile->type) ? "with no samples"
                                                                 : "that never ran");
    annotation->has_folded = true;
    return count;
}

static void print_lines(struct annotation *annotation, const struct listing *listing)
{
    const struct output *output = annotation->output;
    AUTO_FREE flag_list has_count = {0};

    vector_each(line, &listing->lines)
        vector_push(&has_count, line->count != 0);

    for (size_t row = 0; row < listing->lines.count;) {
        const struct listed_line *line = &listing->lines.items[row];
        size_t folded = fold_rows(annotation, &has_count, row, "lines");

        row += MAX(folded, 1);
        if (!folded)
            print_line(line, print_counts(line->count, listing->count, output), output);
    }
}

static void print_instructions(struct annotation *annotation, const struct listing *listing)
{
    const struct output *output = annotation->output;
    AUTO_FREE flag_list has_count = {0};
    uint32_t line = NO_LINE;

    vector_each(listed, &listing->instructions)
        vector_push(&has_count, listed->count != 0);

    for (size_t row = 0; row < listing->instructions.count;) {
        const struct listed_instruction *listed = &listing->instructions.items[row];
        size_t folded = fold_rows(annotation, &has_count, row, "instructions");

        row += MAX(folded, 1);
        if (folded) {
            line = NO_LINE;
            continue;
        }

        if (listed->line != line && listed->line != NO_LINE) {
            print_counts(0, 0, output);
            print_line(&listing->lines.items[listed->line], INK_FAINT, output);
        }
        line = listed->line;

        print_instruction(listed, print_counts(listed->count, listing->count, output), output);
    }
}

static void print_listing(struct annotation *annotation, const struct listing *listing)
{
    const struct profile *profile = annotation->profile;
    const struct output *output = annotation->output;
    enum unit unit = unit_of(profile);
    struct spare_name spare;

    output_put(output, INK_STRONG,
               catalog_function_name(profile->catalog, listing->function, &spare));
    output_line(output, INK_PLAIN, ": %s", figure_with_unit((double)listing->count, unit).text);
    if (listing->unplaced)
        output_line(output, INK_ALARM, "%s of them are at no known instruction, as in a summary.",
                    units_count(listing->unplaced).text);
    if (profile->type->capabilities & HAS_MASKABLE)
        output_line(output, INK_FAINT,
                    "A sample often lands just after the instruction that was slow.");

    if (listing->lines.count) {
        fputc('\n', output->file);
        output_line(output, INK_STRONG, COUNTS_FORMAT "line", "share", unit_name(unit));
    }
    print_lines(annotation, listing);

    fputc('\n', output->file);
    output_line(output, INK_STRONG, COUNTS_FORMAT "instruction", "share",
                track_type_is_sampled(profile->type) ? unit_name(unit) : "runs");
    print_instructions(annotation, listing);
}

void annotation_print(const struct listings *listings, const struct profile *profile,
                      bool shows_all, const struct output *output)
{
    struct annotation annotation = {profile, output, shows_all};

    trust_print_tracks(profile->choice, output);
    vector_each(listing, &listings->all) {
        if (listing != listings->all.items)
            fputc('\n', output->file);
        print_listing(&annotation, listing);
    }
    if (annotation.has_folded)
        output_line(output, INK_FAINT, "--all shows what is folded");
}

void annotation_json(const struct listings *listings, const struct profile *profile,
                     const struct output *output)
{
    struct json json;

    json_begin(&json, output->file);
    trust_put_catalog(&json, profile->catalog, profile->choice);
    json_text(&json, "counts", unit_name(unit_of(profile)));
    json_open_array(&json, "functions");
    vector_each(listing, &listings->all) {
        json_open_object(&json, NULL);
        json_function(&json, profile->catalog, listing->function);
        json_count(&json, "count", listing->count);
        json_count(&json, "unplaced", listing->unplaced);
        json_result(&json, "lines", listing_query_lines(listing));
        json_result(&json, "instructions", listing_query_instructions(listing));
        json_close(&json);
    }
    json_close(&json);
    json_close(&json);
}
