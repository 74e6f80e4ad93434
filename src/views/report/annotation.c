#include "views/report/annotation.h"

#include "os/files.h"
#include "symbols/names.h"
#include "views/render/json_result.h"
#include "views/render/trust.h"

#include <inttypes.h>

#define COUNTS_FORMAT "%7s %13s  "

/* What has at least one part in this many stands out. */
#define HOT_FRACTION 10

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

static void print_instructions(const struct listing *listing, const struct output *output)
{
    uint32_t line = NO_LINE;

    vector_each(listed, &listing->instructions) {
        if (listed->line != line && listed->line != NO_LINE) {
            print_counts(0, 0, output);
            print_line(&listing->lines.items[listed->line], INK_FAINT, output);
        }
        line = listed->line;

        AUTO_FREE char *target = listed->target_name ? name_demangle(listed->target_name) : NULL;
        output_line(output, print_counts(listed->count, listing->count, output),
                    "  %" PRIx64 "  %s%s%s", listed->address, listed->instruction.text,
                    target ? "  " : "", target ? target : "");
    }
}

static void print_listing(const struct listing *listing, const struct profile *profile,
                          const struct output *output)
{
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
    vector_each(line, &listing->lines)
        print_line(line, print_counts(line->count, listing->count, output), output);

    fputc('\n', output->file);
    output_line(output, INK_STRONG, COUNTS_FORMAT "instruction", "share",
                track_type_is_sampled(profile->type) ? unit_name(unit) : "runs");
    print_instructions(listing, output);
}

void annotation_print(const struct listings *listings, const struct profile *profile,
                      const struct output *output)
{
    trust_print_tracks(profile->choice, output);
    vector_each(listing, &listings->all) {
        if (listing != listings->all.items)
            fputc('\n', output->file);
        print_listing(listing, profile, output);
    }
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
