/* Connects one executable or library to the process's runtime, before its constructors run. */
#include "../linux/dynamic.h"
#include "runtime.h"
#include "sleds.h"

#include <unistd.h>

/* By this section, the recorder knows a file that has probes, even if it is stripped. */
__asm__(".pushsection .sonde.probes, \"\", %progbits\n"
        ".byte 2\n"
        ".popsection\n");

extern const ElfW(Ehdr) __ehdr_start __attribute__((weak, visibility("hidden")));
extern struct r_debug _r_debug __attribute__((weak)); // NOLINT(readability-redundant-declaration)

/* A runtime, which may be null, and the number in its name. */
struct candidate {
    const struct sonde_runtime *runtime;
    unsigned number;
};

static sonde_flag is_opening;

/*
 * Only a dynamic executable can tell. A library's hooks can run halfway through its relocation,
 * and a static executable's after it has `environ` but before it has thread-local storage.
 */
bool sonde_module_may_start(void)
{
    const ElfW(Ehdr) *header = &__ehdr_start;
    if (!sonde_module_is_relocated() || !header)
        return false;

    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_INTERP)
            return environ != NULL;
    }
    return false;
}

SONDE_LOCAL int list_own_namespace(sonde_image_visitor *visit, void *argument)
{
    int result = dl_iterate_phdr(visit, argument);

    handler_fence(); /* keeps that a call, whose return address says which namespace */
    return result;
}

/* A library that dlmopen() loaded sees no symbol of the program's, but it sees the loader's list.
 */
SONDE_LOCAL const struct sonde_runtime *find_in_first_namespace(const char *name)
{
    for (const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL; map; map = map->l_next) {
        const struct sonde_runtime *runtime = sonde_dynamic_export(map->l_addr, map->l_ld, name);
        if (runtime)
            return runtime;
    }
    return NULL;
}

SONDE_INLINE void consider(struct candidate *best, const struct sonde_runtime *runtime,
                           unsigned number)
{
    if (!best->runtime) {
        best->runtime = runtime;
        best->number = number;
    }
}

/* Not from a table: in an executable's data, a missing weak symbol is null for good. */
SONDE_LOCAL struct candidate find_runtime(void)
{
    struct candidate best = {NULL, 0};

    consider(&best, &sonde_preloaded_runtime_3, 3);
    consider(&best, &sonde_preloaded_runtime_2, 2);
    consider(&best, &sonde_preloaded_runtime_1, 1);
    consider(&best, &sonde_linked_runtime_3, 3);
    consider(&best, &sonde_linked_runtime_2, 2);
    consider(&best, &sonde_linked_runtime_1, 1);
    if (best.runtime)
        return best;

    consider(&best, find_in_first_namespace("sonde_preloaded_runtime_3"), 3);
    consider(&best, find_in_first_namespace("sonde_preloaded_runtime_2"), 2);
    consider(&best, find_in_first_namespace("sonde_linked_runtime_3"), 3);
    consider(&best, find_in_first_namespace("sonde_linked_runtime_2"), 2);
    return best;
}

/* `sonde cc` asks for this by name, to take this file out of the archive. */
void sonde_open_module(void)
{
    if (!flag_swap(&is_opening, 0, 1))
        return;

    const struct candidate found = find_runtime();
    const struct sonde_runtime *runtime = found.runtime;
    const struct sonde_span *span =
        runtime ? runtime->open((uintptr_t)sonde_open_module, list_own_namespace) : NULL;

#if SONDE_HAS_SLEDS
    if (span && found.number == 1 && sonde_sleds_are_off(&sonde_module_note))
        sonde_sleds_switch_on(&sonde_module_note);
#endif
    sonde_module_connect(runtime,
                         span && found.number < OLDEST_FAST_NUMBER ? &sonde_empty_span : span);
}

/* A lower number than the constructor attribute allows. */
__attribute__((section(".init_array.00000"),
               used)) static void (*const opener)(void) = sonde_open_module;

SONDE_INTERNAL void sonde_request(int request, const void *argument, size_t size)
{
    if (sonde_module_runtime)
        sonde_module_runtime->request(request, argument, size);
}
