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

struct library;
struct profile;
struct report;
struct report_part;
struct row;

struct aspect {
    /* If `take` is set, it hears every batch, after the tree. */
    struct sink sink;

    /* The stream has ended. Warnings may still go into the catalog. */
    void (*finish)(struct aspect *aspect, const struct profile *profile);

    /* Corrects a row's figures, where it knows better than the tree. Rows are sorted afterwards. */
    void (*amend_row)(struct aspect *aspect, const struct report_part *part, struct row *row);

    /* JSON: keys of a row, and of the top level. */
    void (*put_row)(struct aspect *aspect, const struct report_part *part, const struct row *row,
                    struct json *json);
    void (*put_keys)(struct aspect *aspect, const struct report_part *whole, struct json *json);

    /* CSV: the names of more columns, with commas between; and a row's cells, each after a comma.
     */
    const char *csv_columns;
    void (*put_csv)(struct aspect *aspect, const struct report_part *part, const struct row *row,
                    FILE *file);

    /* Table: a few words beside a row, or null. */
    const char *(*remark)(struct aspect *aspect, const struct report_part *part,
                          const struct row *row);

    /* Table: prints a part's rows its own way, or returns false. */
    bool (*print_rows)(struct aspect *aspect, const struct report *report,
                       const struct report_part *part, const struct output *output);

    /* Table: what follows the rows, if anything, starting with a blank line. */
    void (*print_section)(struct aspect *aspect, const struct report_part *whole,
                          const struct output *output);

    void (*free)(struct aspect *aspect);
};

typedef VECTOR(struct aspect *) aspect_list;

struct aspect_setting {
    struct catalog *catalog;
    struct library *library;
    bool is_raw;
};

/* Those that apply. */
aspect_list aspects_start(const struct aspect_setting *setting);

/* Adds those that listen. */
void aspects_join(const aspect_list *aspects, struct audience *audience);

void aspects_finish(const aspect_list *aspects, const struct profile *profile);
void aspects_free(aspect_list *aspects);

/* Each returns null if it does not apply. */
struct aspect *phases_aspect(const struct aspect_setting *setting);
struct aspect *latency_aspect(const struct aspect_setting *setting);
struct aspect *interrupts_aspect(const struct aspect_setting *setting);
struct aspect *skid_aspect(const struct aspect_setting *setting);
struct aspect *shared_bins_aspect(const struct aspect_setting *setting);
struct aspect *cheap_calls_aspect(const struct aspect_setting *setting);

#endif
