#include "views/html/page_listings.h"

#include "analysis/tree/flat.h"
#include "base/units.h"
#include "symbols/names.h"
#include "views/html/page.h"
#include "views/render/json_result.h"

/* Those that have no count are shown if they are this near to one that has. */
#define NEARBY_LINES 2
#define NEARBY_INSTRUCTIONS 3

static bool is_line_shown(const struct listing *listing, size_t index)
{
    size_t end = MIN(index + NEARBY_LINES + 1, listing->lines.count);

    for (size_t i = index - MIN(index, NEARBY_LINES); i < end; i++) {
        if (listing->lines.items[i].count)
            return true;
    }
    return false;
}

static bool is_instruction_shown(const struct listing *listing, size_t index)
{
    size_t end = MIN(index + NEARBY_INSTRUCTIONS + 1, listing->instructions.count);

    for (size_t i = index - MIN(index, NEARBY_INSTRUCTIONS); i < end; i++) {
        if (listing->instructions.items[i].count)
            return true;
    }
    return false;
}

/* Index, file if it is not that of the line before, number, text and count. */
static void put_lines(struct json *json, const struct listing *listing, bool omits_source)
{
    const char *file = "";

    json_open_tuple(json, "lines");
    for (size_t i = 0; i < listing->lines.count; i++) {
        const struct listed_line *line = &listing->lines.items[i];
        if (!is_line_shown(listing, i))
            continue;

        json_open_tuple(json, NULL);
        json_count(json, NULL, i);
        json_text(json, NULL, strcmp(file, line->place.file) != 0 ? line->place.file : NULL);
        json_count(json, NULL, line->place.line);
        json_text(json, NULL, omits_source ? NULL : line->text);
        json_count(json, NULL, line->count);
        json_close(json);
        file = line->place.file;
    }
    json_close(json);
}

/* Index, address, text, the index of its line, and count. */
static void put_instructions(struct json *json, const struct listing *listing)
{
    json_open_tuple(json, "instructions");
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct listed_instruction *listed = &listing->instructions.items[i];
        if (!is_instruction_shown(listing, i))
            continue;

        AUTO_FREE char *text = text_copy(listed->instruction.text);
        if (listed->target_name) {
            AUTO_FREE char *target = name_demangle(listed->target_name);
            text_append(&text, "  ; ", target);
        }

        json_open_tuple(json, NULL);
        json_count(json, NULL, i);
        json_text(json, NULL, units_address(listed->address).text);
        json_text(json, NULL, text);
        json_count_if(json, NULL, listed->line != NO_LINE, listed->line);
        json_count(json, NULL, listed->count);
        json_close(json);
    }
    json_close(json);
}

/* One function's listing, or the reason why it has none. */
static char *make_listing(struct listings *listings, uint32_t function, struct image_cache *images,
                          bool omits_source)
{
    struct listing listing;
    struct error error;
    struct page_buffer buffer;
    struct json json;

    json_begin(&json, page_buffer_open(&buffer));
    json_function(&json, listings->catalog, function);
    if (listing_make(&listing, function, &listings->spots, listings->catalog, images, &error)) {
        json_count(&json, "count", listing.count);
        json_count(&json, "unplaced", listing.unplaced);
        put_lines(&json, &listing, omits_source);
        put_instructions(&json, &listing);
    } else {
        json_text(&json, "reason", error.cause);
        json_text(&json, "remedy", error.remedy);
    }
    json_close(&json);

    listing_free(&listing);
    return page_buffer_close(&buffer);
}

static enum unit unit_of_counts(const struct track_type *type)
{
    if (periods_matter(type))
        return type->unit;
    return track_type_is_sampled(type) ? UNIT_SAMPLES : UNIT_INSTRUCTIONS;
}

/* The functions that have any count, busiest first. Only `function` and `self` are set. */
static row_list busiest_functions(const struct listings *listings)
{
    AUTO_FREE struct map indexes = {0};
    row_list rows = {0};

    vector_each(spot, &listings->spots.spots) {
        struct row fresh = {.function = spot->function};
        size_t index = map_index(&indexes, spot->function, &rows, fresh);
        rows.items[index].self +=
            hot_spot_amount(spot, listings->catalog) * (spot->is_block ? spot->span : 1);
    }
    flat_sort(&rows, ORDER_SELF, listings->catalog);
    return rows;
}

char *page_listings_make(struct listings *listings, const struct profile *profile,
                         struct image_cache *images, struct page_listing_limits limits)
{
    const message_list *warnings = &diagnostics_of(listings->catalog)->warnings;
    size_t old_warnings = warnings->count;
    AUTO_FREE row_list rows = busiest_functions(listings);
    size_t listed = 0;
    struct page_buffer buffer;
    struct json json;

    json_begin(&json, page_buffer_open(&buffer));
    json_text(&json, "unit", unit_name(unit_of_counts(profile->type)));
    json_open_array(&json, "functions");
    for (size_t i = 0; i < MIN(rows.count, limits.functions); i++) {
        AUTO_FREE char *listing =
            make_listing(listings, rows.items[i].function, images, limits.omits_source);
        if (strlen(listing) > limits.bytes)
            continue;

        json_verbatim(&json, NULL, listing);
        limits.bytes -= strlen(listing);
        listed++;
    }
    json_close(&json);

    json_count(&json, "left_out", rows.count - listed);
    json_open_array(&json, "warnings");
    for (size_t i = old_warnings; i < warnings->count; i++)
        json_text(&json, NULL, warnings->items[i].text);
    json_close(&json);
    json_close(&json);
    return page_buffer_close(&buffer);
}
