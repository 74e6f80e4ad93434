#include "instrument/patch/selection.h"

#include "agent/layout.h"
#include "core/sleds.h"
#include "instrument/patch/values.h"
#include "os/files.h"
#include "symbols/names.h"
#include "symbols/sections.h"

#include <fnmatch.h>

static const struct {
    const char *name;
    enum sonde_tap tap;
} taps[] = {
    {"_dl_debug_state", SONDE_TAP_LOADER},
    {"fork", SONDE_TAP_FORK},
    {"exit", SONDE_TAP_EXIT},
    {"setcontext", SONDE_TAP_SETCONTEXT},
    {"swapcontext", SONDE_TAP_SWAPCONTEXT},
    {"sigaltstack", SONDE_TAP_SIGALTSTACK},
    {"prctl", SONDE_TAP_PRCTL},
    {"syscall", SONDE_TAP_SYSCALL},
    {"sonde_request", SONDE_TAP_REQUEST},
    {"__cxa_begin_catch", SONDE_TAP_CATCH},
};

/* Each is known by a section or a symbol. */
static const struct {
    const char *name;
    const char *mark;
} runtimes[] = {
    {"Go", ".gopclntab"},
    {"Go", ".go.buildinfo"},
    {"the Java virtual machine", "gHotSpotVMStructs"},
    {"V8", "v8_Default_embedded_blob_code_"},
    {".NET", "coreclr_initialize"},
    {"OCaml", "caml_frametable"},
    {"GHC", "stg_returnToSched"},
};

struct chooser {
    const struct patch_selection *selection;
    const struct code_map *map;
    struct patch_plan *plan;
    struct map indexes; /* by address */

    const struct patch_pattern *pattern; /* the one at work, or null */
    const struct symbol *match;          /* its latest, or null */
    struct signature_finder finder;
};

bool patch_patterns_parse(patch_pattern_list *patterns, const text_list *texts, struct error *error)
{
    vector_each(text, texts) {
        const char *at = strrchr(*text, '@');
        size_t length = at ? (size_t)(at - *text) : strlen(*text);

        vector_push(patterns, (struct patch_pattern){*text, text_copy_bytes(*text, length),
                                                     at ? at + 1 : NULL});
        if (!length || (at && !at[1])) {
            error_set(error, ERROR_USAGE, "'%s' lacks its %s", *text,
                      length ? "module" : "function");
            return error_advise(error,
                                "write GLOB or GLOB@MODULE, as in 'parse*' or 'malloc@libc'");
        }
    }
    return true;
}

void patch_patterns_free(patch_pattern_list *patterns)
{
    vector_each(pattern, patterns) {
        free(pattern->glob);
        free(pattern->own_text);
    }
    vector_free(patterns);
}

bool patch_pattern_is_everything(const struct patch_pattern *pattern)
{
    return !pattern->glob[strspn(pattern->glob, "*")];
}

/* Users know a library by the name that it is linked by, which may be only a link to the file. */
bool patch_pattern_names_module(const struct patch_pattern *pattern, const char *path)
{
    AUTO_FREE char *name = text_copy(strchr(pattern->module, '/') ? path : path_base(path));

    for (char *cut = name + strlen(name); cut; cut = strrchr(path_base(name), '.')) {
        *cut = '\0';
        if (strcmp(pattern->module, name) == 0 || fnmatch(pattern->module, name, 0) == 0)
            return true;
    }
    return path_matches_any(&(text_list){(char **)&pattern->module, 1}, path);
}

static bool matches(const struct patch_pattern *pattern, const char *symbol)
{
    if (name_matches(pattern->glob, symbol))
        return true;
    if (!text_after(symbol, "_Z") && !text_after(symbol, "_R"))
        return false;

    AUTO_FREE char *name = name_demangle(symbol);
    return name_matches(pattern->glob, name);
}

static bool is_function(const struct image *image, const struct symbol *symbol)
{
    return symbol->rank >= RANK_LOCAL && !strstr(symbol->name, ".cold") &&
           image_has_code_at(image, symbol->address);
}

bool patch_pattern_matches_in(const struct patch_pattern *pattern, const struct image *image)
{
    vector_each(symbol, &image->named) {
        if (symbol->rank >= RANK_LOCAL && matches(pattern, symbol->name) &&
            is_function(image, symbol))
            return true;
    }
    return patch_pattern_is_everything(pattern);
}

static bool has_probes(const struct image *image)
{
    return section_find(image->elf, ".sonde.probes") ||
           image_has_symbol(image, "sonde_open_module");
}

/* Elsewhere, a function with one of these names may be anything. */
static bool find_tap(const struct patch_selection *selection, const struct image *image,
                     size_t index, uint64_t *address)
{
    enum sonde_tap tap = taps[index].tap;
    bool is_wanted = tap == SONDE_TAP_LOADER ? selection->watches_loader
                     : tap == SONDE_TAP_REQUEST
                         ? has_probes(image)
                         : tap == SONDE_TAP_CATCH || image_has_symbol(image, "__libc_start_main");

    return is_wanted && image_address_of(image, taps[index].name, address);
}

bool patch_selection_concerns(const struct patch_selection *selection, const struct image *image)
{
    uint64_t address;

    vector_each(pattern, &selection->patterns) {
        if (patch_pattern_matches_in(*pattern, image))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(taps); i++) {
        if (find_tap(selection, image, i, &address))
            return true;
    }
    return selection->takes_probed;
}

static struct planned_function *function_at(struct chooser *chooser, uint64_t address)
{
    struct patch_plan *plan = chooser->plan;
    size_t index = map_index(&chooser->indexes, address, &plan->functions,
                             (struct planned_function){(uint32_t)address});

    return &plan->functions.items[index];
}

static bool is_excluded(const struct exclusions *exclusions, const struct symbol *symbol)
{
    AUTO_FREE char *name = exclusions->functions.count ? name_demangle(symbol->name) : NULL;
    return name && name_matches_any(&exclusions->functions, name);
}

static void choose(struct chooser *chooser, uint64_t address, bool is_named_exactly)
{
    const struct symbol *symbol = symbol_table_find(&chooser->map->image->symbols, address);
    if (symbol && is_excluded(chooser->selection->exclusions, symbol))
        return;

    struct planned_function *function = function_at(chooser, address);
    function->code = 1;
    function->is_named_exactly |= is_named_exactly;
    if (chooser->pattern && chooser->pattern->wants_values)
        patch_values_find(&chooser->finder, function, chooser->pattern,
                          chooser->match ? chooser->match : symbol);
}

static bool is_resolver(const struct image *image, uint64_t address)
{
    static const char *const tables[] = {".dynsym", ".symtab"};
    GElf_Sym symbol;

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        Elf_Scn *section = section_find(image->elf, tables[i]);
        Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;

        for (int k = 0; symbols && gelf_getsym(symbols, k, &symbol); k++) {
            if (symbol.st_value == address && GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
                return true;
        }
    }
    return false;
}

/* The symbol of strlen, say, is that of the code which picks one of its versions. */
static void choose_versions(struct chooser *chooser, const struct symbol *resolver)
{
    const struct code_map *map = chooser->map;
    AUTO_FREE operation_list operations = {0};
    bool has_any = false;

    code_map_decode(map, (uint32_t)resolver->address,
                    (uint32_t)(resolver->address + resolver->size), &operations);
    vector_each(operation, &operations) {
        uint32_t index = code_map_find(map, operation->target);

        if (operation->flags & (OPERATION_ADDRESS | OPERATION_CONSTANT) && index != NO_PIECE &&
            map->pieces.items[index].start == operation->target) {
            choose(chooser, operation->target, false);
            has_any = true;
        }
    }

    if (!has_any) {
        choose(chooser, resolver->address, false);
        function_at(chooser, resolver->address)->obstacle = OBSTACLE_RESOLVER;
    }
}

static void choose_by_name(struct chooser *chooser, struct patch_pattern *pattern)
{
    const struct image *image = chooser->map->image;
    bool may_resolve = section_find(image->elf, ".rela.plt") || section_find(image->elf, ".dynsym");

    vector_each(symbol, &image->named) {
        if (symbol->rank < RANK_LOCAL || !matches(pattern, symbol->name) ||
            !is_function(image, symbol))
            continue;

        pattern->has_matched = true;
        chooser->match = symbol;
        if (may_resolve && !text_after(symbol->name, "_Z") && is_resolver(image, symbol->address))
            choose_versions(chooser, symbol);
        else
            choose(chooser, symbol->address, !strpbrk(pattern->glob, "*?["));
    }
}

/* Where a module's hooks are, and all else that the compiled-in probe has of its own. */
struct compiled_probe {
    uint64_t hooks[2];
    uint64_t empty_function;
};

static struct compiled_probe find_compiled_probe(const struct image *image)
{
    Elf_Scn *section = section_find(image->elf, SONDE_NOTE_SECTION);
    struct bytes contents = image_section(image, SONDE_NOTE_SECTION);
    struct sonde_note note;
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || bytes_left(&contents) < sizeof(note))
        return (struct compiled_probe){0};

    uint64_t place = header.sh_addr + bytes_left(&contents) - sizeof(note);
    memcpy(&note, contents.end - sizeof(note), sizeof(note));
    return (struct compiled_probe){
        {place + (uint64_t)note.hooks[SONDE_ENTER], place + (uint64_t)note.hooks[SONDE_LEAVE]},
        place + (uint64_t)note.empty_function};
}

/* On x86-64 the linker may have given it a prefix. */
static bool is_sled(const struct code_map *map, const struct operation *operation,
                    const uint8_t *code, uint64_t hook)
{
    if (map->machine != &patch_x86_64)
        return operation->size > 1 && sonde_code_word(code) == SONDE_ARM_SLED(SONDE_ENTER);
    if (operation->size < SONDE_X86_CALL_SIZE)
        return false;

    size_t prefix = operation->size - SONDE_X86_CALL_SIZE;
    return code[prefix] == SONDE_X86_SLED &&
           operation->address + prefix + (uint64_t)sonde_x86_branch_distance(code + prefix) == hook;
}

static bool calls_hook(const struct code_map *map, const struct code_piece *piece, uint64_t hook)
{
    AUTO_FREE operation_list operations = {0};
    const uint8_t *code = image_code_at(map->image, piece->start).next;

    code_map_decode(map, piece->start, piece->end, &operations);
    vector_each(operation, &operations) {
        if (is_sled(map, operation, code + (operation->address - piece->start), hook) ||
            (operation->flow == GOES_TO_CALLEE && operation->target == hook))
            return true;
    }
    return false;
}

static bool is_probed(const struct code_map *map, const struct code_piece *piece,
                      const struct compiled_probe *probe)
{
    uint64_t plain_hook = 0;

    image_address_of(map->image, "__cyg_profile_func_enter", &plain_hook);
    return piece->start != probe->empty_function &&
           (calls_hook(map, piece, probe->hooks[SONDE_ENTER]) ||
            (plain_hook && plain_hook != probe->hooks[SONDE_ENTER] &&
             calls_hook(map, piece, plain_hook)));
}

static bool is_probes_own(const struct image *image, const struct code_piece *piece)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, piece->start);

    return symbol &&
           (text_after(symbol->name, "sonde_") || strcmp(symbol->name, "__fentry__") == 0 ||
            strcmp(symbol->name, "__return__") == 0 ||
            text_after(symbol->name, "__cyg_profile_func_"));
}

/* In a binary that calls someone else's hooks, every function is taken to have them. */
static void choose_all(struct chooser *chooser, bool only_probed)
{
    const struct code_map *map = chooser->map;
    struct compiled_probe probe = find_compiled_probe(map->image);
    bool is_ours = has_probes(map->image);

    vector_each(piece, &map->pieces) {
        if (!(piece->flags & PIECE_PART) && !(is_ours && is_probes_own(map->image, piece)) &&
            (!only_probed || !probe.hooks[SONDE_ENTER] || is_probed(map, piece, &probe)))
            choose(chooser, piece->start, false);
    }
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const struct planned_function *)left)->address,
                   ((const struct planned_function *)right)->address);
}

void patch_selection_choose(const struct patch_selection *selection, const struct code_map *map,
                            struct patch_plan *plan)
{
    struct chooser chooser = {selection, map, plan, .finder = {map->image, plan}};
    uint64_t address;

    vector_each(pattern, &selection->patterns) {
        chooser.pattern = *pattern;
        chooser.match = NULL;
        (*pattern)->has_matched |= patch_pattern_is_everything(*pattern);
        if (patch_pattern_is_everything(*pattern))
            choose_all(&chooser, false);
        else
            choose_by_name(&chooser, *pattern);
    }
    chooser.pattern = NULL;
    patch_values_end(&chooser.finder);
    if (selection->takes_probed)
        choose_all(&chooser, true);

    for (size_t i = 0; i < COUNT_OF(taps); i++) {
        if (find_tap(selection, map->image, i, &address))
            function_at(&chooser, address)->tap = taps[i].tap;
    }
    vector_sort(&plan->functions, compare_functions);
    map_free(&chooser.indexes);
}

bool patch_check_runtime(const struct image *image, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        const char *mark = runtimes[i].mark;

        if (*mark == '.' ? section_find(image->elf, mark) != NULL : image_has_symbol(image, mark)) {
            error_set(error, ERROR_UNSUPPORTED,
                      "%s cannot be patched: it holds %s, which moves or walks its own stacks",
                      image->path, runtimes[i].name);
            return error_advise(error, "sample it, with `sonde record samples`");
        }
    }
    return true;
}
