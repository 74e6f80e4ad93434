/* `sonde info`: what a file is, how it was made, and what is in it. */
#ifndef VIEWS_REPORT_INFO_H
#define VIEWS_REPORT_INFO_H

#include "analysis/stats/event_counts.h"
#include "views/render/output.h"

struct info {
    const char *path;
    const char *format;
    uint64_t size;
    const struct catalog *catalog;
    const struct track_choice *choice;
    const struct event_counts *counts;
};

void info_print(const struct info *info, const struct output *output);
void info_json(const struct info *info, const struct output *output);

#endif
