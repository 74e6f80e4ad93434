#include "importers.h"

#include "dynamic.h"
#include "filters.h"
#include "modules.h"
#include "process.h"
#include "raw_forks.h"
#include "runtime.h"
#include "system.h"

#define HOOKS 2

static const char *const hook_names[HOOKS] = {"__cyg_profile_func_enter",
                                              "__cyg_profile_func_exit"};

/* The first definition among the modules that come before this one, or among those after. */
struct definition {
    const char *name;
    bool is_wanted_after;
    bool is_after;
    void *address;
    bool is_in_libc;
};

struct adoption {
    void *hooks[HOOKS];
    bool has_looked;
    bool are_ours;
    bool has_importers;
};

SONDE_LOCAL int look_for_definition(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct definition *definition = argument;
    const ElfW(Dyn) *entries = sonde_dynamic_of(info);
    (void)size;

    if (entries == _DYNAMIC) {
        definition->is_after = true;
    } else if (definition->is_after == definition->is_wanted_after) {
        definition->address = sonde_dynamic_export(info->dlpi_addr, entries, definition->name);
        definition->is_in_libc =
            sonde_dynamic_export(info->dlpi_addr, entries, "__libc_start_main");
    }
    return definition->address != NULL;
}

SONDE_LOCAL struct definition find_definition(const char *name, bool is_wanted_after)
{
    struct definition definition = {.name = name, .is_wanted_after = is_wanted_after};

    dl_iterate_phdr(look_for_definition, &definition);
    return definition;
}

void *sonde_importers_find_next(const char *name)
{
    return find_definition(name, true).address;
}

/* The hooks that the program would have alone, unless those are the C library's, which do nothing.
 */
SONDE_LOCAL void choose_hooks(struct adoption *adoption)
{
    for (size_t i = 0; i < HOOKS; i++) {
        struct definition own = find_definition(hook_names[i], false);
        if (!own.address)
            own = find_definition(hook_names[i], true);

        adoption->are_ours = (adoption->are_ours || !i) && (!own.address || own.is_in_libc);
        adoption->hooks[i] = own.address;
    }

    if (adoption->are_ours) {
        adoption->hooks[0] = (void *)__cyg_profile_func_enter;
        adoption->hooks[1] = (void *)__cyg_profile_func_exit;
    }
    adoption->has_looked = true;
}

SONDE_LOCAL int adopt_if_importer(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct adoption *adoption = argument;
    (void)size;
    if (sonde_modules_has_sleds_off(info) && sonde_runtime_attach())
        sonde_modules_add(info);
    if (sonde_dynamic_of(info) == _DYNAMIC || !sonde_dynamic_import(info, hook_names[0]))
        return 0;

    if (!adoption->has_looked)
        choose_hooks(adoption);
    for (size_t i = 0; i < HOOKS; i++)
        sonde_dynamic_rebind(info, hook_names[i], adoption->hooks[i]);

    if (adoption->are_ours && sonde_runtime_attach()) {
        sonde_modules_add(info);
        adoption->has_importers = true;
    }
    return 0;
}

SONDE_LOCAL int count_loads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = info->dlpi_adds;
    return 1;
}

void sonde_importers_adopt(void)
{
    static unsigned long long loads_seen;
    unsigned long long loads = 0;
    struct adoption adoption = {0};
    int error = errno;

    dl_iterate_phdr(count_loads, &loads);
    if (loads != loads_seen || !loads) {
        loads_seen = loads;
        dl_iterate_phdr(adopt_if_importer, &adoption);
        if (sonde_process_probe.key) {
            sonde_filters_watch();
            sonde_raw_forks_watch();
        }
    }
    if (adoption.has_importers)
        sonde_open_module();
    errno = error;
}
