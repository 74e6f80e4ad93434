/* The formats of `sonde export`. */
#ifndef VIEWS_EXPORT_H
#define VIEWS_EXPORT_H

#include "analysis/profile.h"

#include <stdio.h>

struct library;

/* What there is to export. An exporter that leaves something out warns in the catalog. */
struct export_job {
    struct catalog *catalog;
    struct library *library;
    const struct profile *profile;
    FILE *file;
};

struct exporter {
    const char *name;
    const char *summary;
    bool is_binary;

    /* Sets up a sink that hears every batch, for `write` to finish and free. May be null. */
    struct sink *(*listen)(const struct export_job *job, struct error *error);

    /* With a null profile, reading failed: only free the listener. */
    bool (*write)(const struct export_job *job, struct sink *listener, struct error *error);
};

/* Ends with null. */
extern const struct exporter *const exporter_table[];

extern const struct exporter folded_exporter;
extern const struct exporter gmon_exporter;

#endif
