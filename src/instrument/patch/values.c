#include "instrument/patch/values.h"

#include "agent/layout.h"
#include "os/files.h"
#include "symbols/names.h"
#include "symbols/signatures/convention.h"

#define MOST_SHOWN 3

/* "a::(anonymous namespace)::b" has no specification. */
static const char *find_specification(const char *text)
{
    for (const char *mark = text; (mark = strstr(mark, ":(")); mark++) {
        if (mark == text || mark[-1] != ':')
            return mark + 1;
    }
    return NULL;
}

bool patch_values_parse(patch_pattern_list *patterns, const text_list *texts, struct error *error)
{
    vector_each(text, texts) {
        const char *specification = find_specification(*text);
        struct signature *signature = specification ? signature_parse(specification, error) : NULL;
        if (specification && !signature)
            return error_prefix(error, "--args");

        signature_free(signature);
        if (!**text)
            continue;

        size_t length = specification ? (size_t)(specification - 1 - *text) : strlen(*text);
        char *name = text_copy_bytes(*text, length);
        bool ok = patch_patterns_parse(patterns, &(text_list){&name, 1}, error);
        struct patch_pattern *pattern = vector_last(patterns);

        pattern->own_text = name;
        pattern->wants_values = true;
        pattern->specification = specification;
        if (!ok)
            return false;
    }
    return true;
}

/* The user's own word comes first. */
void patch_values_find(struct signature_finder *finder, struct planned_function *function,
                       const struct patch_pattern *pattern, const struct symbol *symbol)
{
    const struct image *image = finder->image;
    struct signature *signature = NULL;

    function->wants_values = true;
    if (function->signature && !pattern->specification)
        return;

    if (!finder->has_looked)
        finder->is_libc = image_has_symbol(image, "__libc_start_main");
    finder->has_looked = true;

    if (pattern->specification)
        signature = signature_parse(pattern->specification, IGNORED_ERROR);
    else if (finder->is_libc && symbol && symbol->rank > RANK_LOCAL)
        signature = signature_of_libc(symbol->name);

    if (signature) {
        convention_place_all(image->machine, signature);
    } else {
        finder->dwarf = finder->dwarf ? finder->dwarf : dwarf_signatures_open(image);
        signature = finder->dwarf ? dwarf_signatures_find(finder->dwarf, function->address) : NULL;
    }

    function->signature = signature;
    if (signature)
        vector_push(&finder->plan->signatures, signature);
}

void patch_values_end(struct signature_finder *finder)
{
    dwarf_signatures_close(finder->dwarf);
}

void patch_values_warn(const struct patch_plan *plan, const struct image *image,
                       struct diagnostics *diagnostics)
{
    AUTO_FREE char *shown = NULL;
    size_t count = 0;

    vector_each(function, &plan->functions) {
        if (!function->wants_values || function->signature || function->obstacle ||
            ++count > MOST_SHOWN)
            continue;

        const struct symbol *symbol = symbol_table_find(&image->symbols, function->address);
        AUTO_FREE char *name =
            symbol ? name_demangle(symbol->name) : text_format("%#x", function->address);
        text_append(&shown, ", ", name);
    }

    if (count > MOST_SHOWN)
        text_replace(&shown, text_format("%s and %zu more", shown, count - MOST_SHOWN));
    if (count)
        diagnostics_warn(diagnostics, "arguments-unknown",
                         "{path:as} has no debug information on the arguments of {count:as}; build "
                         "it with -g, or give their types, as in --args 'NAME:(int, str) long'",
                         image->path, path_base(image->path), count, shown);
}

/* 0 if there is nothing to take. */
static uint32_t tap_word(const struct parameter *parameter, uint32_t ordinal)
{
    static const uint32_t sources[] = {
        [STORED_REGISTER] = SONDE_SOURCE_REGISTER,
        [STORED_VECTOR] = SONDE_SOURCE_VECTOR,
        [STORED_STACK] = SONDE_SOURCE_STACK,
        [STORED_RESULT] = SONDE_SOURCE_RESULT,
    };
    struct storage storage = parameter->storage;
    if (storage.kind == STORED_NOWHERE || storage.kind == STORED_CONSTANT ||
        storage.index > UINT16_MAX)
        return 0;

    return SONDE_TAP_VALUE | ordinal | sources[storage.kind] << SONDE_TAP_SOURCE_SHIFT |
           (uint32_t)storage.index << SONDE_TAP_INDEX_SHIFT |
           (parameter->pointee == POINTEE_STRING ? SONDE_TAP_STRING : 0);
}

/* Some record has to come first, or the recorder would take the enter for a plain one. */
void patch_values_put_arguments(const struct patch_machine *machine, struct assembly *assembly,
                                uint64_t slot, const struct signature *signature)
{
    size_t start = assembly->code.count;

    for (uint32_t i = 0; signature && i < signature->parameters.count; i++) {
        uint32_t word = tap_word(&signature->parameters.items[i], i);
        if (word)
            machine->put_hook(assembly, slot, word);
    }
    if (signature && assembly->code.count == start)
        machine->put_hook(assembly, slot, SONDE_TAP_VALUE | SONDE_ORDINAL_NONE);
}

void patch_values_put_result(const struct patch_machine *machine, struct assembly *assembly,
                             uint64_t slot, const struct signature *signature)
{
    uint32_t word = signature ? tap_word(&signature->result, SONDE_ORDINAL_RESULT) : 0;

    if (word)
        machine->put_hook(assembly, slot, word);
}
