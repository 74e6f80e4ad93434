#include "symbols/inlining.h"

#include "model/event.h"

/* System libraries seldom have debug information, so it takes more of them to matter. */
#define NOTABLE_MISSING_PERCENT 5
#define NOTABLE_BARE_PERCENT 50

struct inlined_chain inlining_at(struct inlining *inlining, uint32_t function, uint32_t offset)
{
    if (offset == NO_OFFSET)
        return (struct inlined_chain){0};

    id_list *chains = &inlining->chains;
    uint64_t key = (uint64_t)function << 32 | offset;
    size_t start = map_get(&inlining->known, key);
    if (!start) {
        const struct function *holder = &inlining->catalog->functions.items[function];

        start = 1 + vector_push(chains, 0);
        if (!holder->is_inlined)
            symbolizer_inlined(inlining->symbolizer, function, holder->address + offset, chains);
        chains->items[start - 1] = (uint32_t)(chains->count - start);
        map_put(&inlining->known, key, start);
    }
    return (struct inlined_chain){chains->items + start, chains->items[start - 1]};
}

uint32_t inlining_address(const struct inlining *inlining, uint32_t function, uint32_t offset)
{
    return (uint32_t)inlining->catalog->functions.items[function].address + offset;
}

uint32_t inlining_add_frame(struct inlining *inlining, uint32_t function, uint32_t offset,
                            id_list *stack)
{
    struct inlined_chain chain = inlining_at(inlining, function, offset);

    for (size_t i = chain.count; i-- > 0;)
        vector_push(stack, chain.functions[i]);
    vector_push(stack, function);
    return chain.count ? inlining_address(inlining, function, offset) : offset;
}

void inlining_note(struct inlining *inlining, uint32_t function, uint64_t samples)
{
    map_add(&inlining->samples, function, samples);
}

/* A Rust program built without debug information still has that of its standard library. */
static bool is_unknown(const struct inlining *inlining, const struct function *function)
{
    /* Another warning tells of code that has no names. */
    if (!function->name || function->module == NO_MODULE)
        return false;

    const char *path = inlining->catalog->modules.items[function->module].path;
    struct image *image = symbolizer_image(inlining->symbolizer, function->module);
    return path && *path != '[' && (!image || !image_tells_inlining(image, function->address));
}

void inlining_judge(const struct inlining *inlining, uint64_t fewest, const char *noun)
{
    struct catalog *catalog = inlining->catalog;
    struct map unknown = {0}; /* by module */
    uint64_t total = 0;

    map_each(slot, &inlining->samples) {
        const struct function *function = &catalog->functions.items[slot->key];

        total += slot->value;
        if (is_unknown(inlining, function))
            map_add(&unknown, function->module, slot->value);
    }

    map_each(slot, &unknown) {
        bool is_found = symbolizer_image(inlining->symbolizer, (uint32_t)slot->key);
        double percent = 100.0 * (double)slot->value / (double)total;
        if (slot->value < fewest ||
            percent < (is_found ? NOTABLE_BARE_PERCENT : NOTABLE_MISSING_PERCENT))
            continue;

        diagnostics_warn(
            diagnostics_of(catalog), "inlined-unknown",
            "{count} of {total} {} lie in {path}, whose inlined functions count as their callers: "
            "{}",
            slot->value, total, noun, catalog->modules.items[slot->key].path,
            is_found ? "that code has no debug information; build it with -g (for Cargo, "
                       "debug = true), or install its debug package"
                     : "it is gone, or may not be the build that ran; pass that one with --elf");
    }
    map_free(&unknown);
}

void inlining_declare(struct catalog *catalog)
{
    struct track_type *type = catalog_find_type(catalog, TRACK_SAMPLES);

    if (type && !(type->capabilities & HAS_STACKS))
        type->capabilities |= HAS_STACKS | HAS_INLINING;
    metadata_set(metadata_of(catalog), METADATA_INLINED, "functions have frames of their own");
}

static const char *why_no_effect(const struct track_type *type)
{
    if (type->capabilities & IS_EXACT && !track_type_is_sampled(type))
        return "only real calls were followed; `sonde annotate` shows the lines of inlined code";

    switch (type->kind) {
    case TRACK_CALLS:
    case TRACK_COUNTS:
        return "probes see only the functions that have them; build with `sonde cc "
               "--before-inlining`, or record samples";
    case TRACK_INSTRUCTIONS:
        return type->capabilities & HAS_STEPS
                   ? "replay lists a trace's calls; --instructions adds each instruction's line"
                   : "only the trace's calls were kept; read the trace itself";
    case TRACK_INTERRUPTS:
        return "handlers are timed as a whole; choose --track samples";
    default:
        return type->capabilities & HAS_STACKS
                   ? "their stacks do not say where each call is; record with --inlined"
                   : "they have no unwound stacks; record samples with --syscalls --inlined";
    }
}

void inlining_warn_of_no_effect(struct catalog *catalog, const struct track_type *type)
{
    diagnostics_warn(diagnostics_of(catalog), "option-unused", "--inlined has no effect on {}: {}",
                     track_kind_name(type->kind), why_no_effect(type));
}

void inlining_forget_chains(struct inlining *inlining)
{
    map_free(&inlining->known);
    vector_free(&inlining->chains);
}

void inlining_free(struct inlining *inlining)
{
    map_free(&inlining->known);
    map_free(&inlining->samples);
    vector_free(&inlining->chains);
}
