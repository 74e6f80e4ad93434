/* `--args`: which functions' values are wanted, their signatures, and the taps that take them. */
#ifndef INSTRUMENT_PATCH_VALUES_H
#define INSTRUMENT_PATCH_VALUES_H

#include "instrument/patch/selection.h"
#include "model/diagnostics.h"
#include "symbols/signatures/dwarf_signatures.h"

/* Adds a pattern for each GLOB[@MODULE][:(TYPES) RESULT], and none for an empty text. */
bool patch_values_parse(patch_pattern_list *patterns, const text_list *texts, struct error *error);

/* Set the first two members. */
struct signature_finder {
    const struct image *image;
    struct patch_plan *plan; /* which owns what is found */
    struct dwarf_signatures *dwarf;
    bool has_looked;
    bool is_libc;
};

/* For a function that a pattern of --args has chosen, by this symbol if that is not null. */
void patch_values_find(struct signature_finder *finder, struct planned_function *function,
                       const struct patch_pattern *pattern, const struct symbol *symbol);
void patch_values_end(struct signature_finder *finder);

/* Says which of the functions whose values are wanted have no signature. */
void patch_values_warn(const struct patch_plan *plan, const struct image *image,
                       struct diagnostics *diagnostics);

/* These call the tap hook, whose address is stored at `slot`. The signature may be null. */
void patch_values_put_arguments(const struct patch_machine *machine, struct assembly *assembly,
                                uint64_t slot, const struct signature *signature);
void patch_values_put_result(const struct patch_machine *machine, struct assembly *assembly,
                             uint64_t slot, const struct signature *signature);

#endif
