/* RFC 4180, with the columns named as the JSON's keys. What is not known is empty. */
#include "base/escape.h"
#include "views/report/report.h"

#include <inttypes.h>

static void put_text(FILE *file, const char *text)
{
    fputc(',', file);
    if (text)
        escape_put(file, text, ESCAPE_CSV);
}

static void put_count(FILE *file, bool is_known, uint64_t count)
{
    fputc(',', file);
    if (is_known)
        fprintf(file, "%" PRIu64, count);
}

static void put_row(FILE *file, const struct report_part *part, const struct row *row)
{
    const struct catalog *catalog = part->profile->catalog;
    const struct function *function = &catalog->functions.items[row->function];
    struct spare_name spare;
    struct interval interval;

    escape_put(file, catalog_function_name(catalog, row->function, &spare), ESCAPE_CSV);
    put_text(file, catalog_module_name(catalog, row->function));
    put_count(file, report_knows_calls(part->profile->type, row), row->calls);
    put_count(file, true, row->self);
    put_count(file, true, row->total);
    fputc(',', file);
    if (row->timed)
        fprintf(file, "%.1f", row_mean(row));
    put_count(file, row->timed, row->min);
    put_count(file, row->timed, row->max);
    put_text(file, unit_name(part->profile->type->unit));

    put_text(file, function->file);
    put_count(file, function->line, function->line);
    fputc(',', file);
    if (function->address)
        fprintf(file, "0x%" PRIx64, function->address);

    if (report_interval(part, row, &interval))
        fprintf(file, ",%.6f,%.6f", interval.low, interval.high);
    else
        fputs(",,", file);

    vector_each(section, part->sections) {
        if ((*section)->csv_columns)
            (*section)->put_csv(*section, part, row, file);
    }
    if (part->title)
        put_text(file, part->title);
    fputc('\n', file);
}

static void put_rows(FILE *file, const struct report *report, const struct report_part *part)
{
    for (size_t i = 0; i < report_shown(report, part); i++)
        put_row(file, part, &part->rows.items[i]);
}

bool report_csv(const struct report *report, const struct output *output, struct error *error)
{
    FILE *file = output->file;
    (void)error;

    fputs("name,module,calls,self,total,mean,min,max,unit,file,line,address,"
          "interval_low,interval_high",
          file);
    vector_each(section, report->whole.sections) {
        if ((*section)->csv_columns)
            fprintf(file, ",%s", (*section)->csv_columns);
    }
    fputs(report->is_grouped ? ",group\n" : "\n", file);

    if (!report->is_grouped)
        put_rows(file, report, &report->whole);
    vector_each(part, &report->groups)
        put_rows(file, report, part);
    return true;
}
