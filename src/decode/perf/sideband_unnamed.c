#include "decode/perf/sideband_unnamed.h"

#include "decode/perf/sideband_files.h"
#include "decode/perf/sideband_jit.h"
#include "symbols/debuginfod.h"

#define NOTABLE_PERCENT 10
#define NOTABLE_SAMPLES 40

#define JIT_REMEDY                                                                                \
    "that is JIT code, so have the runtime write a perf map, as with node --perf-basic-prof, or " \
    "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"

/* Null where another warning has told, as for the kernel or a missing binary, or nothing helps. */
static const char *remedy_for(const struct sideband *sideband, uint32_t module)
{
    const struct image *image = symbolizer_image(sideband->symbolizer, module);
    const char *path = sideband->catalog->modules.items[module].path;

    if (!image || !image->elf)
        return sideband_jit_is_anonymous(path) ? JIT_REMEDY : NULL;
    if (!sideband_is_file(path))
        return NULL;
    if (!image->build_id.size)
        return "pass the unstripped binary with --elf";
    if (debuginfod_lacks_client())
        return "install its debug package, or pass the unstripped binary with --elf; "
               "DEBUGINFOD_URLS needs libdebuginfod, and a sonde that is not static";
    return "install its debug package, set DEBUGINFOD_URLS, or pass the unstripped binary with "
           "--elf";
}

void sideband_warn_of_unnamed(const struct sideband *sideband, const struct map *samples,
                              uint64_t total)
{
    const struct catalog *catalog = sideband->catalog;
    AUTO_FREE struct map by_module = {0};
    struct map_slot most = {0};

    map_each(slot, samples) {
        const struct function *function = &catalog->functions.items[slot->key];
        if (!function->name && function->module != NO_MODULE)
            map_add(&by_module, function->module, slot->value);
    }
    map_each(slot, &by_module) {
        if (slot->value > most.value && remedy_for(sideband, (uint32_t)slot->key))
            most = *slot;
    }

    if (most.value >= NOTABLE_SAMPLES && most.value * 100 >= total * NOTABLE_PERCENT)
        diagnostics_warn(diagnostics_of(sideband->catalog), WARNING_CODE_UNNAMED,
                         "{count} of {total} samples lie in code of {path} that has no names; {}",
                         most.value, total, catalog->modules.items[most.key].path,
                         remedy_for(sideband, (uint32_t)most.key));
}
