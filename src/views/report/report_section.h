/*
 * What a report says beyond the call tree's figures: phases, say, or latencies. An aspect is chosen
 * by what the stream offers, never by its source. Each of its functions may be null.
 */
#ifndef VIEWS_REPORT_REPORT_SECTION_H
#define VIEWS_REPORT_REPORT_SECTION_H

#include "model/stream.h"
#include "model/tee.h"
#include "views/render/json.h"
#include "views/render/output.h"

struct image_cache;
struct profile;
struct report;
struct report_part;
struct row;

struct report_section {
    /* If `take` is set, it hears every batch, after the tree. */
    struct sink sink;

    /* The stream has ended. Warnings may still go into the catalog. */
    void (*finish)(struct report_section *section, const struct profile *profile);

    /* Corrects a row's figures, where it knows better than the tree. Rows are sorted afterwards. */
    void (*amend_row)(struct report_section *section, const struct report_part *part,
                      struct row *row);

    /* JSON: keys of a row, and of the top level. */
    void (*put_row)(struct report_section *section, const struct report_part *part,
                    const struct row *row, struct json *json);
    void (*put_keys)(struct report_section *section, const struct report_part *whole,
                     struct json *json);

    /* CSV: the names of more columns, with commas between; and a row's cells, each after a comma.
     */
    const char *csv_columns;
    void (*put_csv)(struct report_section *section, const struct report_part *part,
                    const struct row *row, FILE *file);

    /* Table: a few words beside a row, or null. */
    const char *(*remark)(struct report_section *section, const struct report_part *part,
                          const struct row *row);

    /* Table: prints a part's rows its own way, or returns false. */
    bool (*print_rows)(struct report_section *section, const struct report *report,
                       const struct report_part *part, const struct output *output);

    /* Table: what follows the rows, if anything, starting with a blank line. */
    void (*print_section)(struct report_section *section, const struct report_part *whole,
                          const struct output *output);

    void (*free)(struct report_section *section);
};

typedef VECTOR(struct report_section *) report_section_list;

struct report_section_setting {
    struct catalog *catalog;
    const struct track_choice *choice;
    struct image_cache *images;
    bool is_raw;
};

/* Those that apply. */
report_section_list report_sections_start(const struct report_section_setting *setting);

/* Adds those that listen. */
void report_sections_join(const report_section_list *sections, struct tee *tee);

void report_sections_finish(const report_section_list *sections, const struct profile *profile);
void report_sections_free(report_section_list *sections);

/* Each returns null if it does not apply. */
struct report_section *phases_section(const struct report_section_setting *setting);
struct report_section *latency_section(const struct report_section_setting *setting);
struct report_section *interrupts_section(const struct report_section_setting *setting);
struct report_section *skid_section(const struct report_section_setting *setting);
struct report_section *shared_bins_section(const struct report_section_setting *setting);
struct report_section *cheap_calls_section(const struct report_section_setting *setting);

#endif
