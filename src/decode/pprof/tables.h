/* A pprof profile's tables. Its samples refer to them, and they may come in any order. */
#ifndef DECODE_PPROF_TABLES_H
#define DECODE_PPROF_TABLES_H

#include "decode/imported/importer.h"
#include "decode/pprof/protobuf.h"

#define PPROF_MOST_SAMPLE_TYPES 256

struct image_cache;

struct pprof_type {
    uint64_t name; /* indexes of strings */
    uint64_t unit;
};

/* A mapping, location or function. It is decoded when a sample first needs it. */
struct pprof_entry {
    struct bytes message;
    bool is_decoded;
    uint32_t first;      /* a location's first frame, or a mapping's module */
    uint32_t count;      /* a location's frames */
    struct image *image; /* a mapping's, or null */
    bool was_sought;     /* that image */
};

struct pprof_table {
    VECTOR(struct pprof_entry) entries;
    struct map by_id; /* to 1 + an entry */
};

/* Set the first three. Whatever is wrong with the profile makes the importer fail. */
struct pprof_tables {
    struct importer *importer;
    struct image_cache *images; /* to name the locations that have only addresses */
    bool hides_inlined;

    uint64_t values[PROFILE_DOCUMENTATION + 1]; /* the profile's plain numbers, by field */
    VECTOR(struct pprof_type) types;
    struct pprof_type period_type;
    protobuf_numbers comments;
    byte_buffer text;         /* every string, each with a NUL */
    VECTOR(uint32_t) strings; /* where each starts in it */
    struct pprof_table mappings;
    struct pprof_table locations;
    struct pprof_table functions;
    id_list frames; /* of the locations that have been decoded, innermost first */
};

/* The profile's bytes must outlive the tables. */
bool pprof_tables_read(struct pprof_tables *tables, struct bytes profile);
void pprof_tables_free(struct pprof_tables *tables);

/* Never null. */
char *pprof_tables_string(struct pprof_tables *tables, uint64_t index);

/* Appends a location's functions to a stack, innermost first. */
void pprof_tables_add_frames(struct pprof_tables *tables, uint64_t id, id_list *stack);

/* Says that the profile is damaged, and how. Returns false. */
bool pprof_tables_refuse(struct pprof_tables *tables, const char *reason);

#endif
