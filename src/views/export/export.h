/* The formats of `sonde export`. */
#ifndef VIEWS_EXPORT_EXPORT_H
#define VIEWS_EXPORT_EXPORT_H

#include "analysis/tree/profile.h"

#include <stdio.h>

struct image_cache;

/* What there is to export. An exporter that leaves something out gives a warning. */
struct export_job {
    struct catalog *catalog;
    const struct track_type *type; /* the profile's, which is known before that is made */
    struct image_cache *images;
    const struct profile *profile;
    FILE *file;
    const char *title;
    struct sink *listener; /* the exporter's own, or null */
    bool is_cut_in_time;   /* by --time or --phase */
};

struct exporter {
    const char *name;
    const char *summary;
    bool is_binary;
    bool wants_threads; /* as the tree's groups, where the input allows */
    bool wants_blocks;
    unsigned needs; /* of enum capability */

    /* For one that needs more than the profile: a sink that hears every batch, and its end. */
    struct sink *(*listen)(const struct export_job *job);
    void (*free_listener)(struct sink *listener);

    bool (*write)(const struct export_job *job, struct error *error);
};

/* Ends with null. */
extern const struct exporter *const exporter_table[];

extern const struct exporter callgrind_exporter;
extern const struct exporter chrome_exporter;
extern const struct exporter dot_exporter;
extern const struct exporter folded_exporter;
extern const struct exporter gmon_exporter;
extern const struct exporter lcov_exporter;
extern const struct exporter pprof_exporter;
extern const struct exporter speedscope_exporter;
extern const struct exporter svg_exporter;

/* The gaps and warnings, a line each with its remedy. The caller frees the list. */
text_list export_caveats(const struct catalog *catalog);

/* Those, and what was done to the profile's figures. */
text_list export_notes(const struct export_job *job);

#endif
