#include "capture/samples/probed_stack.h"

#include "agent/layout.h"
#include "capture/procfs.h"
#include "core/sleds.h"
#include "model/event.h"
#include "os/files.h"
#include "symbols/sections.h"

enum frame_kind {
    FRAME_UNJUDGED,
    FRAME_OF_PROGRAM,
    FRAME_OF_C_LIBRARY, /* start-up code, if nothing else lies beyond it */
    FRAME_OF_PROBE,
    FRAME_PASSING, /* excluded, or it only hands a call on: its time is its caller's */
};

struct frame_role {
    enum frame_kind kind;
    uint32_t function; /* the one to show */
    enum probed_place place;
};

struct module_role {
    bool is_judged;
    bool is_preloaded;
    bool is_c_library;
    bool has_probes;
    uint64_t hooks; /* where __fentry__ and __return__ lie, even if they have no names */
    uint64_t hooks_size;
    uint64_t stubs; /* likewise, the code that counts calls; or 0 */
};

/* The ways into a module's probe code, and what those jump to. The rest is called from these. */
static const char *const probe_names[] = {
    "__cyg_profile_func_enter",
    "__cyg_profile_func_exit",
    "__fentry__",
    "__return__",
    "sonde_framed_enter",
    "sonde_framed_enter_lto",
    "sonde_framed_leave",
    "sonde_framed_leave_lto",
    "sonde_module_event",
    "sonde_open_module",
    "sonde_request",
    "sonde_runtime_event",
    "sonde_runtime_request",
    "sonde_thread_event",
    "sonde_thread_request",
    "transparent_slow_path",
    NULL,
};

/* The probe's stand-ins for functions of the C library. */
static const char *const wrapper_names[] = {
    "setcontext", "sigaltstack", "swapcontext", "tap_prctl", "tap_syscall", NULL,
};

/* For where the C library is no module of its own. */
static const char *const start_up_names[] = {
    "__clone",
    "__clone3",
    "__libc_start_call_main",
    "__libc_start_main",
    "__libc_start_main_impl",
    "_start",
    "clone",
    "clone3",
    "libc_start_main_stage2",
    "start_thread",
    NULL,
};

static const char *const c_library_prefixes[] = {
    "libc.so", "libc-2.", "libpthread.so", "libpthread-2.", "ld-linux", "ld-musl", NULL,
};

static const char *const linkage_sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (name && *names && strcmp(name, *names) != 0)
        names++;
    return name && *names;
}

static bool find_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = section_find(image->elf, name);

    return section && gelf_getshdr(section, header);
}

/* The two hooks are alike, and follow each other. */
static void find_hooks(const struct image *image, struct module_role *role)
{
    struct bytes text = image_section(image, ".text");
    uint64_t signature = SONDE_HOOK_SIGNATURE;
    GElf_Shdr header;
    if (!find_section(image, ".text", &header))
        return;

    const uint8_t *start = text.next;
    const uint8_t *found = memmem(start, bytes_left(&text), &signature, sizeof(signature));
    if (!found)
        return;

    text.next = found + sizeof(signature);
    role->hooks_size = 2 * bytes_fixed(&text, sizeof(uint64_t));
    role->hooks = header.sh_addr + (uint64_t)(found - start) + SONDE_HOOK_PREAMBLE_SIZE;
}

static void find_stubs(const struct image *image, struct module_role *role)
{
    struct bytes section = image_section(image, SONDE_NOTE_SECTION);
    struct sonde_note note;
    GElf_Shdr header;
    if (bytes_left(&section) < sizeof(note) || !find_section(image, SONDE_NOTE_SECTION, &header))
        return;

    size_t start = bytes_left(&section) - sizeof(note);
    memcpy(&note, section.next + start, sizeof(note));
    role->stubs = note.stubs ? header.sh_addr + start + (uint64_t)note.stubs : 0;
}

static enum probed_place place_of(const struct module_role *module, const struct function *function)
{
    bool has_probes = module->has_probes || module->is_preloaded;

    if (module->stubs &&
        function->address - module->stubs < (uint64_t)SONDE_STUBS * SONDE_STUB_SIZE)
        return PLACE_STUB;
    if (has_probes && function->name && text_after(function->name, "sonde_waiting_"))
        return PLACE_WAIT;
    if (module->is_preloaded || (has_probes && is_among(function->name, probe_names)) ||
        function->address - module->hooks < module->hooks_size)
        return PLACE_HOOK;
    return PLACE_PROGRAM;
}

static const struct module_role *role_of_module(struct frame_roles *roles, uint32_t id,
                                                const struct image *image)
{
    struct module_role *role = vector_reach(&roles->by_module, id);
    if (role->is_judged)
        return role;

    role->is_judged = true;
    role->is_preloaded = image_has_symbol(image, "sonde_preloaded_runtime_2");
    role->has_probes = section_find(image->elf, ".sonde.probes") ||
                       image_has_symbol(image, "sonde_open_module"); /* as sonde 0.1 linked it */
    for (const char *const *prefix = c_library_prefixes; *prefix; prefix++)
        role->is_c_library |= text_after(path_base(image->path), *prefix) != NULL;
    if (role->has_probes && !image_has_symbol(image, "__fentry__"))
        find_hooks(image, role);
    find_stubs(image, role);
    return role;
}

static bool is_linkage_stub(const struct image *image, uint64_t address)
{
    GElf_Shdr header;

    for (const char *const *name = linkage_sections; *name; name++) {
        if (find_section(image, *name, &header) && address - header.sh_addr < header.sh_size)
            return true;
    }
    return false;
}

/*
 * The function whose "NAME.cold" or "NAME.cold.1" lies at an address, or null. Static functions of
 * several files may share the name, but a file's symbols stand together.
 */
static const struct symbol *find_owner(const struct image *image, uint64_t address)
{
    const struct symbol *part = symbol_table_find(&image->symbols, address);
    const char *suffix = part ? strstr(part->name, ".cold") : NULL;
    if (!suffix)
        return NULL;

    size_t length = (size_t)(suffix - part->name);
    const struct symbol *place = image->named.items;
    while (place < vector_last(&image->named) &&
           (place->name != part->name || place->address != part->address))
        place++;

    const struct symbol *nearest = NULL;
    vector_each(symbol, &image->named) {
        if (strncmp(symbol->name, part->name, length) == 0 && !symbol->name[length] &&
            (!nearest || labs(symbol - place) < labs(nearest - place)))
            nearest = symbol;
    }
    return nearest;
}

static bool is_excluded(const struct frame_roles *roles, const struct image *image,
                        const struct function *function)
{
    struct exclusions own = exclusions_of_image(image);
    bool excluded = exclusions_cover(&own, function->name, function->file) ||
                    exclusions_cover(roles->exclusions, function->name, function->file);

    exclusions_free(&own);
    return excluded;
}

static struct frame_role judge(struct frame_roles *roles, const struct sideband *sideband,
                               uint32_t id)
{
    const struct function function = sideband->catalog->functions.items[id];
    const struct image *image = symbolizer_image(sideband->symbolizer, function.module);
    const char *path = function.module == NO_MODULE
                           ? NULL
                           : sideband->catalog->modules.items[function.module].path;
    if (path && text_after(path, "/memfd:" SONDE_AREA_NAME))
        return (struct frame_role){FRAME_OF_PROBE, id, PLACE_HOOK};
    if (!image || !image->elf)
        return (struct frame_role){FRAME_OF_PROGRAM, id};

    const struct module_role *module = role_of_module(roles, function.module, image);
    if (module->is_preloaded && is_among(function.name, wrapper_names))
        return (struct frame_role){FRAME_PASSING, id};

    enum probed_place place = place_of(module, &function);
    if (place != PLACE_PROGRAM)
        return (struct frame_role){FRAME_OF_PROBE, id, place};
    if (is_linkage_stub(image, function.address))
        return (struct frame_role){FRAME_PASSING, id};

    const struct symbol *owner = find_owner(image, function.address);
    if (owner)
        id = symbolizer_function(sideband->symbolizer, function.module, owner->address);
    if (is_excluded(roles, image, &sideband->catalog->functions.items[id]))
        return (struct frame_role){FRAME_PASSING, id};

    bool is_c_library = module->is_c_library || is_among(function.name, start_up_names);
    return (struct frame_role){is_c_library ? FRAME_OF_C_LIBRARY : FRAME_OF_PROGRAM, id};
}

static struct frame_role role_of(struct frame_roles *roles, const struct sideband *sideband,
                                 uint32_t function)
{
    struct frame_role *role = vector_reach(&roles->by_function, function);

    if (role->kind == FRAME_UNJUDGED)
        *role = judge(roles, sideband, function);
    return *role;
}

enum probed_place probed_stack_rewrite(struct frame_roles *roles, struct stack_reader *stack)
{
    uint32_t top = stack->functions[0];
    size_t count = stack->count - stack->is_truncated;
    size_t kept = 0;
    size_t own = 0; /* of those, up to the outermost that is not the C library's */

    for (size_t i = 0; i < count; i++) {
        struct frame_role role = role_of(roles, stack->sideband, stack->functions[i]);
        if (role.kind == FRAME_OF_PROBE && i < stack->uninterrupted)
            return role.place;
        if (role.kind == FRAME_OF_PROBE || role.kind == FRAME_PASSING)
            continue;

        /* A thread's outermost frame starts it, whatever its name. */
        stack->offsets[kept] = role.function == stack->functions[i] ? stack->offsets[i] : NO_OFFSET;
        stack->functions[kept++] = role.function;
        if (role.kind == FRAME_OF_PROGRAM && (stack->is_truncated || i + 1 < count))
            own = kept;
    }

    /* What the mark stands for is unknown, so it can stand for the C library's frames too. */
    uint32_t mark = stack->functions[stack->count - 1];
    stack->count = own ? own : MAX(kept, 1);
    if (stack->is_truncated) {
        stack->offsets[stack->count] = NO_OFFSET;
        stack->functions[stack->count++] = mark;
    }
    if (stack->functions[0] != top)
        stack->offset = NO_OFFSET;
    return PLACE_PROGRAM;
}

void probed_identify(struct task *task)
{
    struct task_status status;
    if (task->own_pid)
        return;

    procfs_read_status((pid_t)task->tid, &status);
    task->own_pid = status.own_process ? (uint32_t)status.own_process : task->pid;
    task->own_tid = status.own_thread ? (uint32_t)status.own_thread : task->tid;
}

void frame_roles_free(struct frame_roles *roles)
{
    vector_free(&roles->by_function);
    vector_free(&roles->by_module);
}
