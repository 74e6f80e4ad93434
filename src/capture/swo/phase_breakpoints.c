#include "capture/swo/phase_breakpoints.h"

#include "symbols/given_images.h"
#include "symbols/names.h"

#include <ctype.h>

/* With floating-point registers, Armv8-M's additional state, and padding. */
#define LARGEST_EXCEPTION_FRAME 0xd4

bool phase_breakpoints_check(const char *text, struct error *error)
{
    const char *equals = strchr(text, '=');
    const char *dots = equals ? strstr(equals, "..") : NULL;

    if (equals && equals != text && equals[1] && (!dots || (dots != equals + 1 && dots[2])))
        return true;

    error_set(error, ERROR_USAGE, "'%s' is not a phase", text);
    return error_advise(error, "write NAME=START or NAME=START..END, as in keygen=crypto_keypair");
}

static bool is_named(const struct symbol *symbol, const char *name)
{
    AUTO_FREE char *plain = name_demangle(symbol->name);
    return name_matches(name, plain);
}

/* For a name that is no symbol as it stands: a C++ one, or one that the compiler has suffixed. */
static bool search_functions(const struct image_cache *images, const char *name, uint64_t *address,
                             struct error *error)
{
    struct suggestion suggestion = {.word = name};
    size_t matches = 0;

    vector_each(image, &images->given) {
        vector_each(symbol, &(*image)->symbols) {
            suggestion_consider(&suggestion, symbol->name);
            if (is_named(symbol, name) && !matches++)
                *address = symbol->address;
        }
    }
    if (matches == 1)
        return true;

    if (matches) {
        error_set(error, ERROR_USAGE, "%zu functions match '%s'", matches, name);
        return error_advise(error, "give its whole name, or its address");
    }
    error_set(error, ERROR_NOT_FOUND, "the firmware has no symbol '%s'", name);
    if (!images->given.count)
        return error_advise(error, "pass the firmware with --elf, or give an address");
    if (suggestion.best)
        return error_advise(error, "did you mean %s?", suggestion.best);
    return error_advise(error, "if it was inlined, mark it __attribute__((noinline))");
}

bool phase_breakpoints_find_address(const struct image_cache *images, const char *name,
                                    uint32_t *address, struct error *error)
{
    uint64_t found = 0;
    bool ok = isdigit((unsigned char)*name) ? units_parse_count(name, &found, error)
                                            : image_cache_address_of(images, name, &found) ||
                                                  search_functions(images, name, &found, error);

    *address = (uint32_t)found & ~1U;
    return ok && ((found > 1 && found <= UINT32_MAX) ||
                  error_set(error, ERROR_USAGE, "'%s' is not an address of code", name));
}

bool phase_breakpoints_add(struct phase_breakpoints *breakpoints, const char *text,
                           const struct image_cache *images, struct error *error)
{
    struct phase_breakpoint phase = {.name = text_copy(text)};
    char *start = strchr(phase.name, '=');
    char *dots = strstr(start, "..");

    *start++ = '\0';
    if (dots)
        *dots = '\0';
    bool ok = phase_breakpoints_find_address(images, start, &phase.start, error) &&
              (!dots || phase_breakpoints_find_address(images, dots + 2, &phase.end, error));

    const struct symbol *symbol = given_images_locate(images, phase.start | 1).symbol;
    phase.starts_function = symbol && (symbol->address & ~UINT64_C(1)) == phase.start;
    vector_push(&breakpoints->phases, phase);
    return ok || error_prefix(error, "phase %s", phase.name);
}

static bool is_waiting(const struct phase_breakpoints *breakpoints,
                       const struct phase_breakpoint *phase)
{
    return !phase->is_active && (!breakpoints->repeat || phase->runs < breakpoints->repeat);
}

void phase_breakpoints_addresses(const struct phase_breakpoints *breakpoints, id_list *addresses)
{
    vector_each(phase, &breakpoints->phases) {
        if (phase->is_active || is_waiting(breakpoints, phase))
            vector_push(addresses, phase->is_active ? phase->exit : phase->start);
    }
}

void phase_breakpoints_end_runs(struct phase_breakpoints *breakpoints,
                                const struct arrival *arrival, struct catalog *catalog)
{
    vector_each(phase, &breakpoints->phases) {
        if (!phase->is_active || phase->exit != arrival->pc ||
            (!phase->end &&
             (arrival->stack < phase->stack || arrival->stack - phase->stack > phase->slack)))
            continue;

        phase->is_active = false;
        phase->runs++;
        catalog_add_phase(catalog, &(struct phase){
                                       .name = phase->name,
                                       .start = phase->start_time,
                                       .end = arrival->time,
                                       .cycles = arrival->cycles - phase->start_cycles,
                                   });
    }
}

struct phase_breakpoint *phase_breakpoints_waiting_at(struct phase_breakpoints *breakpoints,
                                                      uint32_t pc)
{
    vector_each(phase, &breakpoints->phases) {
        if (phase->start == pc && is_waiting(breakpoints, phase))
            return phase;
    }
    return NULL;
}

void phase_breakpoint_begin_run(struct phase_breakpoint *phase, const struct arrival *arrival)
{
    phase->is_active = true;
    phase->exit = phase->end ? phase->end : arrival->return_address;
    phase->stack = arrival->stack;
    phase->slack = arrival->is_in_handler   ? LARGEST_EXCEPTION_FRAME
                   : phase->starts_function ? 0
                                            : UINT32_MAX;
    phase->start_time = arrival->time;
    phase->start_cycles = arrival->cycles;
}

bool phase_breakpoints_any_active(const struct phase_breakpoints *breakpoints)
{
    vector_each(phase, &breakpoints->phases) {
        if (phase->is_active)
            return true;
    }
    return false;
}

uint64_t phase_breakpoints_rounds(const struct phase_breakpoints *breakpoints)
{
    uint64_t fewest = breakpoints->phases.count ? UINT64_MAX : 0;

    vector_each(phase, &breakpoints->phases)
        fewest = MIN(fewest, phase->runs);
    return fewest;
}

void phase_breakpoints_judge(const struct phase_breakpoints *breakpoints,
                             struct diagnostics *diagnostics)
{
    vector_each(phase, &breakpoints->phases) {
        if (phase->is_active)
            diagnostics_warn(diagnostics, "phase-unfinished",
                             "phase {phase} had not ended when the recording did: that run's "
                             "samples are in the total, but in no phase",
                             phase->name);
        else if (!phase->runs)
            diagnostics_warn(diagnostics, "phase-unreached", "phase {phase} never began",
                             phase->name);
        if (phase->runs && phase->runs < breakpoints->repeat)
            diagnostics_warn(diagnostics, "phase-too-few",
                             "phase {phase} ran {count:plain} of the {asked:plain} times asked for",
                             phase->name, phase->runs, breakpoints->repeat);
    }
}

void phase_breakpoints_free(struct phase_breakpoints *breakpoints)
{
    vector_each(phase, &breakpoints->phases)
        free(phase->name);
    vector_free(&breakpoints->phases);
}
