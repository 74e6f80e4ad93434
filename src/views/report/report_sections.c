/* Each section starts with a blank line, and is left out if it has nothing to say. */
#include "analysis/timeline/phases.h"
#include "views/render/short_names.h"
#include "views/render/table.h"
#include "views/report/report_formats.h"

#define MOST_HISTOGRAMS 3
#define MOST_LATENCY_ROWS 10
#define MOST_FINDINGS_SHOWN 8
#define MOST_OWNERS_SHOWN 5
#define MOST_CHEAP_SHOWN 5

/* Less skid than one part in this many moves no conclusion, so it only marks its rows. */
#define NOTABLE_SKID_FRACTION 20

#define NOTABLE_COST_FRACTION 20

/* After a finding's largest owner, what would print as 0.0% is left out. */
#define SMALLEST_SHOWN(all) ((all) / 2000)

static void print_section(struct result result, const struct output *output)
{
    if (result.rows.count)
        fputc('\n', output->file);
    table_print(result, output);
}

static void print_phases(const struct profile *profile, const struct output *output)
{
    struct result phases = phases_query(profile->catalog, profile->type->clock);
    bool has_any = phases.rows.count;

    print_section(phases, output);
    if (has_any && profile->subtracted > profile->total / NOTABLE_COST_FRACTION)
        output_line(output, INK_PLAIN,
                    "These times include the probes' cost, and the functions' times do not.");
}

/* Among functions, calls with results get a table of their own. By themselves, they have had it. */
static void print_latencies(const struct report_part *whole, const struct output *output)
{
    const struct profile *profile = whole->profile;
    bool has_stacks = profile->type->capabilities & HAS_STACKS;
    AUTO_FREE row_list rows = report_timed_rows(whole, has_stacks ? 1 : 2);
    size_t most = has_stacks ? MOST_LATENCY_ROWS : MOST_HISTOGRAMS;
    size_t shown = MIN(rows.count, most);

    if (has_stacks)
        print_section(report_query_latencies(whole, rows.items, shown), output);
    for (size_t i = 0; !has_stacks && i < shown; i++) {
        struct spare_name spare;
        const char *name = catalog_function_name(profile->catalog, rows.items[i].function, &spare);
        print_section(latency_query_histogram(report_latency(whole, &rows.items[i]),
                                              profile->type->unit, name),
                      output);
    }
    if (shown < rows.count)
        output_line(output, INK_FAINT, "--focus NAME shows another call in such detail");
}

static void print_interrupts(const struct interrupts *interrupts, const struct output *output)
{
    if (!interrupts->handlers.count)
        return;

    print_section(interrupts_query(interrupts), output);
    output_line(output, INK_FAINT, "%s",
                interrupts->has_times
                    ? "latency is from entry to exit; time leaves out nested handlers"
                    : "no run has a timestamp at both ends, so times are not known");
}

static void print_finding(const struct skid *skid, const struct skid_finding *finding, uint64_t all,
                          const struct output *output)
{
    struct skid_shares shares = skid_share_out(skid, finding, GROUP_NOTHING, 0);
    struct spare_name spare;

    output_line(output, INK_PLAIN, "%7s  %s (%s)", figure_share(finding->amount, all).text,
                catalog_function_name(skid->catalog, finding->function, &spare),
                skid_verdict_name(finding->verdict));
    for (size_t i = 0; i < MIN(shares.owners.count, MOST_OWNERS_SHOWN); i++) {
        const struct skid_owner *owner = &shares.owners.items[i];
        if (i && owner->amount <= SMALLEST_SHOWN(all))
            break;
        output_line(output, INK_PLAIN, "%15s  from %s", figure_share(owner->amount, all).text,
                    catalog_function_name(skid->catalog, owner->function, &spare));
    }
    vector_free(&shares.owners);
}

static void print_skid(const struct skid *skid, const struct profile *profile,
                       const struct output *output)
{
    uint64_t all = periods_matter(profile->type) ? profile->weight : profile->samples;
    if (!skid->findings.count || (double)skid->amount * NOTABLE_SKID_FRACTION < (double)all)
        return;

    fputc('\n', output->file);
    output_line(output, INK_PLAIN,
                "Skid: %s of samples were delayed to where interrupts come back on.",
                figure_share(skid->amount, all).text);
    output_line(output, INK_PLAIN,
                "That time belongs to the code that ran before, with interrupts off:");
    for (size_t i = 0; i < MIN(skid->findings.count, MOST_FINDINGS_SHOWN); i++)
        print_finding(skid, &skid->findings.items[i], all, output);
    if (skid->findings.count > MOST_FINDINGS_SHOWN)
        output_line(output, INK_FAINT, "and %zu more", skid->findings.count - MOST_FINDINGS_SHOWN);
    if (skid->has_guesses)
        output_line(output, INK_FAINT,
                    "\"Probable\" goes by a known name and one hot address; the kernel's --elf can "
                    "confirm it.");
}

static void print_cheap_calls(const struct report_part *whole, const struct output *output)
{
    AUTO_FREE row_list cheap = report_cheap_rows(whole);
    uint64_t calls = 0;
    if (!cheap.count)
        return;

    vector_each(row, &cheap)
        calls += row->calls;
    fputc('\n', output->file);
    output_line(output, INK_PLAIN,
                "%s of calls go to %s function%s cheaper than the probe, whose times are rough.",
                figure_share(calls, whole->calls).text, units_count(cheap.count).text,
                units_plural(cheap.count));

    const struct catalog *catalog = whole->profile->catalog;
    output_line(output, INK_PLAIN, "Leave out the busiest with `%s --exclude-function NAME`:",
                metadata_find(metadata_of(catalog), METADATA_PATCHED) ? "sonde record calls"
                                                                      : "sonde cc");

    struct short_names names = {0};
    for (size_t i = 0; i < MIN(cheap.count, MOST_CHEAP_SHOWN); i++) {
        struct spare_name spare;
        AUTO_FREE char *share =
            text_format("%7s  ", figure_share(cheap.items[i].calls, whole->calls).text);
        AUTO_FREE char *name = short_names_fit_among(
            &names, catalog, catalog_function_name(catalog, cheap.items[i].function, &spare),
            output_room(output, strlen(share)));
        output_line(output, INK_PLAIN, "%s%s", share, name);
    }
    short_names_free(&names);
}

void report_sections_print(const struct report_part *whole, const struct output *output)
{
    const struct profile *profile = whole->profile;

    print_phases(profile, output);
    print_latencies(whole, output);
    print_interrupts(&whole->supplements->interrupts, output);
    print_skid(&whole->supplements->skid, profile, output);
    print_cheap_calls(whole, output);
}
