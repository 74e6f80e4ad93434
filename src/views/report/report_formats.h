/* The formats of `sonde report`. Only the last two can fail. */
#ifndef VIEWS_REPORT_REPORT_FORMATS_H
#define VIEWS_REPORT_REPORT_FORMATS_H

#include "analysis/tree/report.h"
#include "views/render/output.h"

bool report_table(const struct report *report, const struct output *output, struct error *error);
bool report_json(const struct report *report, const struct output *output, struct error *error);
bool report_csv(const struct report *report, const struct output *output, struct error *error);
bool report_pcsampl(const struct report *report, const struct output *output, struct error *error);
bool report_gprof(const struct report *report, const struct output *output, struct error *error);

/* What follows the table's rows: phases, latencies, interrupts, skid and cheap calls. */
void report_sections_print(const struct report_part *whole, const struct output *output);

#endif
