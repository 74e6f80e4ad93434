/* Samples that were delayed to where interrupts come back on, and whose time they really are. */
#include "analysis/annotate/skid.h"
#include "views/report/report.h"

#define MOST_FINDINGS_SHOWN 8
#define MOST_OWNERS_SHOWN 5

/* After the largest, what would print as 0.0% is left out. */
#define SMALLEST_SHOWN(all) ((all) / 2000)

struct skid_section {
    struct report_section section;
    struct skid skid;
};

/* A caller, whose section with interrupts off ended in the function. */
struct skid_owner {
    uint32_t function;
    uint64_t samples;
    uint64_t amount;
};

typedef VECTOR(struct skid_owner) owner_list;

static struct skid_section *self_of(struct report_section *section)
{
    return CONTAINER_OF(section, struct skid_section, section);
}

static bool take_batch(struct sink *sink, const struct batch *batch, struct error *error)
{
    struct sink *spots = &CONTAINER_OF(sink, struct skid_section, section.sink)->skid.spots.sink;

    return spots->take(spots, batch, error);
}

/* One of several files may have turned out to see into such code. */
static void finish(struct report_section *section, const struct profile *profile)
{
    if (profile->type->capabilities & HAS_MASKABLE)
        skid_finish(&self_of(section)->skid);
}

static bool is_in_part(const struct report_part *part, const struct hot_spot *spot)
{
    uint32_t thread = part->profile->catalog->tracks.items[spot->track].thread;

    const struct thread *threads = part->profile->catalog->threads.items;

    if (part->grouping == GROUP_PROCESS)
        return threads[thread].pid == threads[part->thread].pid;
    return part->grouping == GROUP_NOTHING || thread == part->thread;
}

static uint64_t count_delayed(const struct report_part *part, const struct skid_finding *finding)
{
    uint64_t samples = 0;

    vector_each(spot, &finding->spots)
        samples += is_in_part(part, spot) ? spot->samples : 0;
    return samples;
}

/* Null unless some of the row's samples were delayed. */
static const struct skid_finding *finding_of(struct report_section *section,
                                             const struct report_part *part, const struct row *row)
{
    const struct skid_finding *finding = skid_of(&self_of(section)->skid, row->function);
    return finding && count_delayed(part, finding) ? finding : NULL;
}

static int compare_owners(const void *left, const void *right)
{
    const struct skid_owner *a = left;
    const struct skid_owner *b = right;

    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : COMPARE(a->function, b->function);
}

/* Largest first; none unless stacks were really seen. */
static owner_list find_owners(const struct report_part *part, const struct skid_finding *finding)
{
    owner_list owners = {0};
    struct map indexes = {0};
    if (part->profile->type->capabilities & HAS_ESTIMATES)
        return owners;

    vector_each(spot, &finding->spots) {
        if (spot->caller == HOT_SPOT_NO_CALLER || !is_in_part(part, spot))
            continue;

        size_t index =
            map_index(&indexes, spot->caller, &owners, (struct skid_owner){spot->caller});
        struct skid_owner *owner = vector_reach(&owners, index);
        owner->samples += spot->samples;
        owner->amount += hot_spot_amount(spot, part->profile->catalog);
    }
    map_free(&indexes);
    vector_sort(&owners, compare_owners);
    return owners;
}

static void put_row(struct report_section *section, const struct report_part *part,
                    const struct row *row, struct json *json)
{
    const struct skid_finding *finding = finding_of(section, part, row);
    if (!finding)
        return;

    json_text(json, "skid", skid_verdict_name(finding->verdict));
    json_count(json, "skid_samples", count_delayed(part, finding));

    owner_list owners = find_owners(part, finding);
    json_open_array(json, "skid_callers");
    vector_each(owner, &owners) {
        struct spare_name spare;
        json_open_object(json, NULL);
        json_text(json, "name",
                  catalog_function_name(part->profile->catalog, owner->function, &spare));
        json_count(json, "samples", owner->samples);
        json_close(json);
    }
    json_close(json);
    vector_free(&owners);
}

static void put_csv(struct report_section *section, const struct report_part *part,
                    const struct row *row, FILE *file)
{
    const struct skid_finding *finding = finding_of(section, part, row);
    fprintf(file, ",%s", finding ? skid_verdict_name(finding->verdict) : "");
}

static const char *remark(struct report_section *section, const struct report_part *part,
                          const struct row *row)
{
    const struct skid_finding *finding = finding_of(section, part, row);

    if (!finding)
        return NULL;
    return finding->verdict == SKID_CONFIRMED ? "confirmed skid" : "probable skid";
}

static uint64_t whole_amount(const struct profile *profile)
{
    return periods_matter(profile->type) ? profile->weight : profile->samples;
}

static void print_finding(const struct report_part *whole, const struct skid_finding *finding,
                          const struct output *output)
{
    const struct catalog *catalog = whole->profile->catalog;
    uint64_t all = whole_amount(whole->profile);
    owner_list owners = find_owners(whole, finding);
    struct spare_name spare;

    output_line(output, INK_PLAIN, "%7s  %s (%s)", figure_share(finding->amount, all).text,
                catalog_function_name(catalog, finding->function, &spare),
                skid_verdict_name(finding->verdict));
    for (size_t i = 0; i < MIN(owners.count, MOST_OWNERS_SHOWN); i++) {
        if (i && owners.items[i].amount <= SMALLEST_SHOWN(all))
            break;
        output_line(output, INK_PLAIN, "%15s  from %s",
                    figure_share(owners.items[i].amount, all).text,
                    catalog_function_name(catalog, owners.items[i].function, &spare));
    }
    vector_free(&owners);
}

static void print_section(struct report_section *section, const struct report_part *whole,
                          const struct output *output)
{
    const struct skid *skid = &self_of(section)->skid;
    uint64_t delayed = 0;
    bool has_guesses = false;
    if (!skid->findings.count)
        return;

    vector_each(finding, &skid->findings) {
        delayed += finding->amount;
        has_guesses = has_guesses || finding->verdict == SKID_PROBABLE;
    }
    fputc('\n', output->file);
    output_line(output, INK_PLAIN,
                "Skid: %s of samples were delayed to where interrupts come back on.",
                figure_share(delayed, whole_amount(whole->profile)).text);
    output_line(output, INK_PLAIN,
                "That time belongs to the code that ran before, with interrupts off:");
    vector_each(finding, &skid->findings) {
        if (finding - skid->findings.items < MOST_FINDINGS_SHOWN)
            print_finding(whole, finding, output);
    }
    if (skid->findings.count > MOST_FINDINGS_SHOWN)
        output_line(output, INK_FAINT, "and %zu more", skid->findings.count - MOST_FINDINGS_SHOWN);
    if (has_guesses)
        output_line(output, INK_FAINT,
                    "\"Probable\" goes by a known name and one hot address; the kernel's --elf can "
                    "confirm it.");
}

static void free_skid(struct report_section *section)
{
    skid_free(&self_of(section)->skid);
    free(self_of(section));
}

struct report_section *skid_section(const struct report_section_setting *setting)
{
    if (!(setting->choice->type->capabilities & HAS_MASKABLE))
        return NULL;

    struct skid_section *self = memory_new(struct skid_section);
    skid_start(&self->skid, setting->catalog, setting->images);
    self->section = (struct report_section){
        .sink.take = take_batch,
        .finish = finish,
        .put_row = put_row,
        .csv_columns = "skid",
        .put_csv = put_csv,
        .remark = remark,
        .print_section = print_section,
        .free = free_skid,
    };
    return &self->section;
}
