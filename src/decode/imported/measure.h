/* What another tool's figures count, in sonde's units. */
#ifndef DECODE_IMPORTED_MEASURE_H
#define DECODE_IMPORTED_MEASURE_H

#include "decode/imported/importer.h"

struct imported_measure {
    const char *name;
    const char *own_unit; /* as the file gives it, or empty */
    enum unit unit;       /* UNIT_EVENTS for whatever sonde has no unit for, such as bytes */
    uint64_t scale;       /* of the file's figures, in that unit */
};

/* Keeps the texts, which are as in "alloc_space" and "bytes", or "Ir" and "". */
struct imported_measure measure_find(const char *name, const char *own_unit);

/* A figure in sonde's unit. If that overflows, the importer has failed. */
uint64_t measure_convert(const struct imported_measure *measure, struct importer *importer,
                         uint64_t figure);

/* The importer's figures are to be the weights of samples. */
void measure_weigh_samples(const struct imported_measure *measure, struct importer *importer);

/* They are to be plain totals, which have no confidence intervals. */
void measure_give_totals(const struct imported_measure *measure, struct importer *importer);

#endif
