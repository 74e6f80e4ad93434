#include "analysis/tree/modules.h"

#include "base/string_map.h"

static struct module_sum *reach_module(struct module_sums *sums, struct string_map *by_path,
                                       const struct catalog *catalog, uint32_t function)
{
    uint32_t *index = vector_reach(&sums->indexes, function);

    if (!*index) {
        uint32_t module = catalog->functions.items[function].module;
        const char *path =
            module < catalog->modules.count ? catalog->modules.items[module].path : NULL;
        uint64_t *known = string_map_at(by_path, path ? path : "");

        if (!*known)
            *known = 1 + vector_push(&sums->modules, (struct module_sum){path});
        *index = (uint32_t)*known;
    }
    return vector_reach(&sums->modules, *index - 1);
}

struct module_sums module_sums_of(const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    struct module_sums sums = {0};
    struct string_map by_path = {0};

    vector_each(group, &profile->tree->groups) {
        for (struct walk walk = walk_start(profile, group->root); walk_next(&walk);) {
            uint32_t function = walk_node(&walk)->function;
            if (catalog->functions.items[function].is_placeholder)
                continue;

            struct module_sum *sum = reach_module(&sums, &by_path, catalog, function);
            if (walk.is_leaving) {
                sum->nesting--;
                continue;
            }

            sum->self += walk_path(&walk)->self;
            if (!sum->nesting++)
                sum->total += walk_path(&walk)->total;
        }
    }
    string_map_free(&by_path);
    return sums;
}

void module_sums_free(struct module_sums *sums)
{
    vector_free(&sums->modules);
    vector_free(&sums->indexes);
}
