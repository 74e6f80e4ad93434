#include "capture/calls/patching/binaries.h"

#include "agent/layout.h"
#include "capture/calls/instrumented.h"
#include "instrument/patch/values.h"
#include "os/files.h"
#include "symbols/sections.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

struct binary_file {
    char *path; /* as the process knows it */
    char *way;  /* by which it could be opened when it was met */
    struct image *image;
    bool has_been_tried;
    bool has_probes;
    VECTOR(uint8_t) matches; /* by pattern: 1 + whether it has a match here, once that is known */

    struct string_map plans; /* by a letter for each pattern, which says whether it applies */
    VECTOR(struct binary_plan *) all_plans;
};

static bool has_inode(const char *path, uint64_t inode, struct stat *status)
{
    return stat(path, status) == 0 && status->st_ino == inode;
}

/* Its own path finds its debug file too. Only with privilege can a deleted library be reached. */
static char *find_way(pid_t pid, const struct mapped_range *code, struct stat *status)
{
    char *ways[] = {
        text_copy(code->path),
        text_format("/proc/%d/exe", pid),
        text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, code->start, code->end),
        text_format("/proc/%d/root%s", pid, code->path),
    };
    size_t best = 0;

    while (best + 1 < COUNT_OF(ways) && !has_inode(ways[best], code->inode, status))
        best++;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (i != best)
            free(ways[i]);
    }
    if (stat(ways[best], status) != 0)
        *status = (struct stat){0};
    return ways[best];
}

static struct binary_file *file_of(struct binaries *binaries, const char *path, char *way,
                                   const struct stat *status)
{
    uint64_t *known =
        string_map_at_format(&binaries->files, "%jx %jx %jx %jx.%lx", (uintmax_t)status->st_dev,
                             (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                             (uintmax_t)status->st_mtime, status->st_mtim.tv_nsec);
    struct binary_file *file = (struct binary_file *)(uintptr_t)*known;

    if (!file) {
        const char *mark = strstr(path, DELETED);
        file = memory_new(struct binary_file);
        file->path = text_copy_bytes(path, mark ? (size_t)(mark - path) : strlen(path));
        file->has_probes = instrumented_file(way, &(struct build_id){0});
        vector_push(&binaries->all, file);
        *known = (uintptr_t)file;
    }
    text_replace(&file->way, way);
    return file;
}

/* The sampler is to find the same image, and so the same functions. */
static struct image *image_of(struct binaries *binaries, struct binary_file *file)
{
    struct image_cache *images = binaries->processes->images;
    if (file->has_been_tried)
        return file->image;

    file->has_been_tried = true;
    file->image = image_open(file->way, &images->search, IGNORED_ERROR);
    if (!file->image)
        return NULL;

    struct module module = {file->path, file->image->build_id};
    struct image *given = module.build_id.size ? image_cache_find_given(images, &module) : NULL;
    if (given && image_section(given, ".text").next != image_section(given, ".text").end) {
        image_close(file->image);
        return file->image = given;
    }

    text_replace(&file->image->path, text_copy(file->path));
    image_cache_assign(images, &module, image_cache_keep(images, file->image));
    return file->image;
}

static bool has_match(struct binaries *binaries, struct binary_file *file, size_t pattern)
{
    if (!*vector_reach(&file->matches, pattern)) {
        const struct image *image = image_of(binaries, file);
        file->matches.items[pattern] =
            1 + (image && patch_pattern_matches_in(&binaries->patterns.items[pattern], image));
    }
    return file->matches.items[pattern] > 1;
}

/* With no module, a pattern is for the program; and for its libraries, if the program has none. */
static bool reaches_libraries(struct binaries *binaries, struct binary_file *program, size_t index)
{
    const struct patch_pattern *pattern = &binaries->patterns.items[index];

    if (pattern->module)
        return strpbrk(pattern->module, "*?[") ||
               !patch_pattern_names_module(pattern, program->path);
    return !has_match(binaries, program, index);
}

static bool applies(struct binaries *binaries, struct binary_file *program,
                    const struct binary_file *file, size_t index)
{
    const struct patch_pattern *pattern = &binaries->patterns.items[index];

    if (pattern->module)
        return patch_pattern_names_module(pattern, file->path);
    return file == program || reaches_libraries(binaries, program, index);
}

static bool may_want_libraries(struct binaries *binaries, struct binary_file *program)
{
    for (size_t i = 0; i < binaries->patterns.count; i++) {
        if (reaches_libraries(binaries, program, i))
            return true;
    }
    return binaries->takes_probed;
}

static void give_codes(struct binaries *binaries, const struct binary_file *file,
                       struct binary_plan *binary)
{
    struct processes *processes = binaries->processes;
    uint32_t module = NO_MODULE;

    vector_each(function, &binary->plan.functions) {
        if (!function->code)
            continue;

        if (!binary->chosen++)
            module = symbolizer_module_of_image(processes->symbolizer,
                                                &(struct module){file->path, file->image->build_id},
                                                file->image);
        function->code =
            processes_add_patched(processes, module, function->address, function->signature);
        if (!function->code)
            function->obstacle = OBSTACLE_TOO_MANY;
    }
}

static bool has_chosen(const struct patch_plan *plan)
{
    vector_each(function, &plan->functions) {
        if (function->code)
            return true;
    }
    return false;
}

static struct binary_plan *make_plan(struct binaries *binaries, struct binary_file *file,
                                     const struct patch_selection *selection, struct error *error)
{
    struct binary_plan *binary = memory_new(struct binary_plan);

    vector_push(&file->all_plans, binary);
    binary->image = image_of(binaries, file);
    if (!binary->image) {
        error_set(error, ERROR_NOT_FOUND, "cannot read %s", file->path);
        error_advise(error, "if it has been deleted or replaced, run as root");
    }
    if (!binary->image || !patch_selection_concerns(selection, binary->image))
        return binary->image ? binary : NULL;

    bool ok = code_map_build(&binary->map, binary->image, error) ||
              error_prefix(error, "%s cannot be patched", file->path);
    if (ok)
        patch_selection_choose(selection, &binary->map, &binary->plan);
    ok = ok && (!has_chosen(&binary->plan) || patch_check_runtime(binary->image, error));
    if (ok) {
        give_codes(binaries, file, binary);
        patch_plan_make(&binary->plan, &binary->map);
        patch_values_warn(&binary->plan, binary->image,
                          diagnostics_of(binaries->processes->catalog));
    } else {
        binary->plan.functions.count = 0;
    }
    code_map_free(&binary->map);
    return ok ? binary : NULL;
}

static bool may_have_taps(const char *path)
{
    static const char *const prefixes[] = {"libc.so", "libc-2.", "ld-", "libstdc++.", "libc++abi."};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_after(path_base(path), prefixes[i]))
            return true;
    }
    return false;
}

/* `*found` is null for a file that has nothing to patch. A failure is reported once. */
static bool plan_file(struct binaries *binaries, struct binary_file *program,
                      struct binary_file *file, struct binary_plan **found, struct error *error)
{
    struct patch_selection selection = {
        .exclusions = binaries->processes->exclusions,
        .takes_probed = binaries->takes_probed && file->has_probes,
        .watches_loader = may_want_libraries(binaries, program),
    };
    AUTO_FREE char *key = text_copy(selection.watches_loader ? "y" : "n");

    for (size_t i = 0; i < binaries->patterns.count; i++) {
        bool is_applied = applies(binaries, program, file, i);
        text_append(&key, "", is_applied ? "y" : "n");
        binaries->patterns.items[i].has_found_module |= is_applied;
        if (is_applied)
            vector_push(&selection.patterns, &binaries->patterns.items[i]);
    }

    bool is_wanted = (selection.patterns.count || file->has_probes || file == program ||
                      may_have_taps(file->path)) &&
                     strcmp(path_base(file->path), "libsonde-preload.so") != 0;
    uint64_t *known = string_map_at_format(&file->plans, "%s", key);
    bool ok = true;
    if (is_wanted && !*known) {
        ok = make_plan(binaries, file, &selection, error);
        *known = (uintptr_t)*vector_last(&file->all_plans);
    }

    vector_free(&selection.patterns);
    *found = (struct binary_plan *)(uintptr_t)*known;
    return ok;
}

static bool check_program(struct binaries *binaries, struct binary_file *program,
                          struct error *error)
{
    const struct image *image = image_of(binaries, program);
    struct binary_plan *binary;

    if (image && image->elf &&
        (section_find(image->elf, ".gopclntab") || section_find(image->elf, ".go.buildinfo")))
        return patch_check_runtime(image, error);
    return plan_file(binaries, program, program, &binary, error);
}

bool binaries_check_program(struct binaries *binaries, const char *path, bool *is_static,
                            struct error *error)
{
    AUTO_FREE char *whole_path = realpath(path, NULL);
    struct stat status;

    *is_static = false;
    if (!whole_path || stat(whole_path, &status) != 0)
        return true;

    struct binary_file *program = file_of(binaries, whole_path, text_copy(whole_path), &status);
    const struct image *image = image_of(binaries, program);
    if (!image)
        return true;

    *is_static = !section_find(image->elf, ".interp");
    return check_program(binaries, program, error);
}

static bool find_bias(const struct image *image, const struct mapped_range *code, uint64_t *bias)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset < code->offset + (code->end - code->start) &&
            segment.p_offset + segment.p_filesz > code->offset) {
            *bias = code->start - code->offset - (segment.p_vaddr - segment.p_offset);
            return true;
        }
    }
    return false;
}

/* A change of protection can split a binary's code into several ranges. */
static void place(struct process_plan *plan, struct binary_plan *binary, struct mapped_range code)
{
    struct placed_plan *last = plan->placed.count ? vector_last(&plan->placed) : NULL;
    uint64_t bias;
    if (!binary || !binary->plan.functions.count || !find_bias(binary->image, &code, &bias))
        return;

    code.path = "";
    plan->needs_agent |= binary->chosen > 0;
    if (last && last->binary == binary && last->bias == bias)
        last->code.end = code.end;
    else
        vector_push(&plan->placed, (struct placed_plan){binary, code, bias});
}

static bool imports(const struct image *image, const char *name)
{
    struct bytes names = image_section(image, ".dynstr");

    return memmem(names.next, bytes_left(&names), name, strlen(name) + 1) ||
           (!bytes_left(&names) && image_has_symbol(image, name));
}

static struct binary_file *file_in(struct binaries *binaries, pid_t pid,
                                   const struct mapped_range *code)
{
    struct stat status;
    char *way = find_way(pid, code, &status);

    return file_of(binaries, code->path, way, &status);
}

/* Where the loader was run by name, it is the program as far as the kernel knows. */
static struct binary_file *find_program(struct binaries *binaries, pid_t pid,
                                        const struct memory_map *map)
{
    AUTO_FREE char *link = text_format("/proc/%d/exe", pid);
    const struct mapped_range *first = NULL;
    struct stat status = {0};

    stat(link, &status);
    vector_each(range, &map->ranges) {
        if (memory_map_is_binary(range) && range->inode == status.st_ino)
            return file_in(binaries, pid, range);
        first = first || !memory_map_is_binary(range) ? first : range;
    }
    return first ? file_in(binaries, pid, first) : NULL;
}

bool binaries_plan_process(struct binaries *binaries, pid_t pid, const struct memory_map *map,
                           struct process_plan *plan, struct error *error)
{
    struct binary_file *program = find_program(binaries, pid, map);

    *plan = (struct process_plan){0};
    if (!program)
        return error_set(error, ERROR_NOT_FOUND, "process %d runs no program", pid);
    if (!check_program(binaries, program, error))
        return false;

    plan->needs_agent = binaries->patterns.count && may_want_libraries(binaries, program);
    plan->may_lock_memory = program->image && imports(program->image, "mlockall");
    vector_each(range, &map->ranges) {
        struct binary_plan *binary;
        struct error failure;
        if (!memory_map_is_binary(range))
            continue;

        if (!plan_file(binaries, program, file_in(binaries, pid, range), &binary, &failure))
            diagnostics_warn(diagnostics_of(binaries->processes->catalog), "module-unpatched",
                             "{reason}{}{}", failure.cause, *failure.remedy ? "; " : "",
                             failure.remedy);
        place(plan, binary, *range);
    }
    return true;
}

void binaries_each_plan(const struct binaries *binaries,
                        void (*visit)(const struct binary_plan *binary, void *context),
                        void *context)
{
    vector_each(file, &binaries->all) {
        vector_each(binary, &(*file)->all_plans)
            visit(*binary, context);
    }
}

void binaries_free(struct binaries *binaries)
{
    vector_each(entry, &binaries->all) {
        struct binary_file *file = *entry;

        vector_each(binary, &file->all_plans) {
            patch_plan_free(&(*binary)->plan);
            free(*binary);
        }
        vector_free(&file->all_plans);
        vector_free(&file->matches);
        string_map_free(&file->plans);
        free(file->path);
        free(file->way);
        free(file);
    }
    vector_free(&binaries->all);
    string_map_free(&binaries->files);
    patch_patterns_free(&binaries->patterns);
}
