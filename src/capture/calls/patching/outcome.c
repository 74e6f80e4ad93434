#include "capture/calls/patching/outcome.h"

#include "agent/layout.h"
#include "base/escape.h"
#include "base/units.h"
#include "os/files.h"
#include "symbols/names.h"

#define MOST_SHOWN 3
#define LONGEST_SHOWN 40

/* A message is stored whole, so the list in one is bounded too. */
#define LONGEST_LIST (48 * KIBIBYTE)

struct tally_of_patches {
    struct diagnostics *diagnostics;
    size_t chosen;
    size_t patched;
    struct error first_obstacle;
};

static char *name_of(const struct binary_plan *binary, const struct planned_function *function)
{
    const struct symbol *symbol = symbol_table_find(&binary->image->symbols, function->address);

    return symbol ? name_demangle(symbol->name)
                  : text_format("%s+%#x", path_base(binary->image->path), function->address);
}

static void warn_of(struct tally_of_patches *tally, const struct binary_plan *binary,
                    enum obstacle obstacle)
{
    AUTO_FREE char *shown = NULL;
    AUTO_FREE byte_buffer all = {0};
    size_t count = 0;

    vector_each(function, &binary->plan.functions) {
        if (!function->code || function->obstacle != obstacle || function->has_uprobes)
            continue;

        AUTO_FREE char *name = name_of(binary, function);
        if (++count <= MOST_SHOWN) {
            AUTO_FREE char *shorter = text_copy(name);
            escape_shorten(shorter, LONGEST_SHOWN);
            text_append(&shown, ", ", shorter);
        }
        if (all.count + strlen(name) < LONGEST_LIST) {
            buffer_put(&all, name, strlen(name));
            vector_push(&all, '\n');
        }
    }
    if (!count)
        return;

    if (!tally->first_obstacle.code)
        error_set(&tally->first_obstacle, ERROR_UNSUPPORTED, "%s cannot be patched: %s", shown,
                  obstacle_text(obstacle));
    if (count > MOST_SHOWN)
        text_replace(&shown, text_format("%s and %zu more", shown, count - MOST_SHOWN));

    AUTO_FREE char *list = text_copy_bytes(all.items, all.count ? all.count - 1 : 0);
    struct message warning = MESSAGE(
        "functions-unpatched", "left alone in {path:as}, as {reason}: {count:as}",
        binary->image->path, path_base(binary->image->path), obstacle_text(obstacle), count, shown);
    message_add_field(&warning, "functions", field_of_text(list));
    diagnostics_add_warning(tally->diagnostics, warning);
}

static void warn_of_uprobes(const struct tally_of_patches *tally, const struct binary_plan *binary,
                            const struct planned_function *function)
{
    AUTO_FREE char *name = name_of(binary, function);

    diagnostics_warn(tally->diagnostics, "function-trapped",
                     "{function} has uprobes, as {reason}; so each call reads a microsecond or two "
                     "too long, has no caller and no arguments, counts in its caller's self time "
                     "too, and is not seen in a child of fork",
                     name, obstacle_text(function->obstacle));
}

static void warn_of_tail_calls(const struct tally_of_patches *tally,
                               const struct binary_plan *binary,
                               const struct planned_function *function)
{
    const struct patch_plan *plan = &binary->plan;
    bool has_any = false;

    for (uint32_t i = 0; i < function->window_count; i++) {
        const struct patch_window *window = &plan->windows.items[function->first_window + i];
        for (uint32_t k = 0; k < window->count; k++)
            has_any |= plan->sites.items[window->first + k].flags & SITE_TAIL_CALL;
    }

    AUTO_FREE char *name = has_any ? name_of(binary, function) : NULL;
    if (has_any)
        diagnostics_warn(
            tally->diagnostics, "tail-calls",
            "{function} can end by jumping to another function, and such a call is timed "
            "only up to the jump; patch its caller to see the whole",
            name);
}

static void count_plan(const struct binary_plan *binary, void *context)
{
    struct tally_of_patches *tally = context;
    if (!binary->has_been_used)
        return;

    tally->chosen += binary->chosen;
    vector_each(function, &binary->plan.functions) {
        tally->patched += function->code && (!function->obstacle || function->has_uprobes);
        if (function->is_named_exactly && function->code)
            warn_of_tail_calls(tally, binary, function);
        if (function->has_uprobes)
            warn_of_uprobes(tally, binary, function);
        if (function->tap == SONDE_TAP_LOADER && function->obstacle)
            diagnostics_warn(tally->diagnostics, "loader-unpatched",
                             "libraries that are loaded later are not patched, as {reason}",
                             obstacle_text(function->obstacle));
    }
    for (enum obstacle obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLES; obstacle++)
        warn_of(tally, binary, obstacle);
}

static struct tally_of_patches count_all(const struct binaries *binaries)
{
    struct tally_of_patches tally = {diagnostics_of(binaries->processes->catalog)};

    diagnostics_forget(tally.diagnostics, "functions-unpatched");
    binaries_each_plan(binaries, count_plan, &tally);
    return tally;
}

size_t patch_outcome_note(const struct binaries *binaries, uint64_t longest_pause)
{
    struct tally_of_patches tally = count_all(binaries);

    metadata_set(metadata_of(binaries->processes->catalog), METADATA_PATCHED,
                 "{count} of {total} functions, with a pause of at most {nanoseconds:time}",
                 tally.patched, tally.chosen, longest_pause);
    return tally.patched;
}

bool patch_outcome_explain_nothing(const struct binaries *binaries, const char *subject,
                                   struct error *error)
{
    struct tally_of_patches tally = count_all(binaries);

    if (tally.first_obstacle.code) {
        *error = tally.first_obstacle;
        return error_advise(error, "patch its caller, or build the program with `sonde cc`");
    }
    if (!binaries->patterns.count) {
        error_set(error, ERROR_TARGET, "%s has no probes", subject);
        return error_advise(error, "say what to patch, as in --patch '*'");
    }
    error_set(error, ERROR_NOT_FOUND, "no function of %s matches %s", subject,
              binaries->patterns.items[0].text);
    return error_advise(error, "`nm` lists the names; an inlined function has none, and a stripped "
                               "program needs its debug file, or --patch '*'");
}

void patch_outcome_note_unmatched(const struct binaries *binaries)
{
    vector_each(pattern, &binaries->patterns) {
        if (!pattern->has_matched)
            diagnostics_warn(diagnostics_of(binaries->processes->catalog), "patch-unmatched",
                             "no function matches --{} {pattern}",
                             pattern->wants_values ? "args" : "patch", pattern->text);
    }
}
