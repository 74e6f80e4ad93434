/* Functions that are cheaper than their probes: they distort the profile, and slow the run. */
#include "views/report/report.h"

#define MOST_NAMED 5

static void put_row(struct report_section *section, const struct report_part *part,
                    const struct row *row, struct json *json)
{
    (void)section;
    json_flag(json, "cheaper_than_probe", row_is_cheaper_than_probe(row, part->profile));
}

static const char *remark(struct report_section *section, const struct report_part *part,
                          const struct row *row)
{
    (void)section;
    return row_is_cheaper_than_probe(row, part->profile) ? "cheaper than its probe" : NULL;
}

static void print_section(struct report_section *section, const struct report_part *whole,
                          const struct output *output)
{
    const struct catalog *catalog = whole->profile->catalog;
    row_list cheap = {0};
    uint64_t cheap_calls = 0;
    uint64_t calls = 0;
    (void)section;

    vector_each(row, &whole->rows) {
        calls += row->calls;
        if (row_is_cheaper_than_probe(row, whole->profile)) {
            vector_push(&cheap, *row);
            cheap_calls += row->calls;
        }
    }
    if (!cheap.count)
        return;

    fputc('\n', output->file);
    output_line(output, INK_PLAIN,
                "%s of calls go to %s function%s cheaper than the probe, whose "
                "times are rough.",
                figure_share(cheap_calls, calls).text, units_count(cheap.count).text,
                units_plural(cheap.count));
    output_line(output, INK_PLAIN,
                "Leave out the busiest with `sonde cc --exclude-function NAME`:");

    flat_sort(&cheap, ORDER_CALLS, catalog);
    for (size_t i = 0; i < MIN(cheap.count, MOST_NAMED); i++) {
        struct spare_name spare;
        output_line(output, INK_PLAIN, "%7s  %s", figure_share(cheap.items[i].calls, calls).text,
                    catalog_function_name(catalog, cheap.items[i].function, &spare));
    }
    vector_free(&cheap);
}

struct report_section *cheap_calls_section(const struct report_section_setting *setting)
{
    static struct report_section section = {
        .put_row = put_row,
        .remark = remark,
        .print_section = print_section,
    };
    unsigned needs = HAS_CALL_COUNTS | HAS_STACKS;

    return (setting->choice->type->capabilities & needs) == needs &&
                   !track_type_is_sampled(setting->choice->type)
               ? &section
               : NULL;
}
