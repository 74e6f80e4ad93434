#include "input/filters/groups.h"

#include "symbols/names.h"

bool groups_check(const text_list *groups, struct error *error)
{
    vector_each(group, groups) {
        const char *sign = strchr(*group, '=');
        if (sign && sign != *group && sign[1])
            continue;

        error_set(error, ERROR_USAGE, "--group: '%s' is not NAME=GLOB", *group);
        return error_advise(error, "name the group and its members, as in --group 'stl=std::*'");
    }
    return true;
}

char *groups_name_of(const struct filter *filter, const struct catalog *catalog, uint32_t function)
{
    struct spare_name spare;
    const char *name = catalog_function_name(catalog, function, &spare);

    vector_each(group, &filter->groups) {
        size_t length = strcspn(*group, "=");
        if (name_matches(*group + length + 1, name))
            return text_copy_bytes(*group, length);
    }
    return filter->groups_modules ? text_copy(catalog_module_name(catalog, function)) : NULL;
}

static uint32_t reach_group_module(struct catalog *catalog)
{
    for (uint32_t id = 0; id < catalog->modules.count; id++) {
        const char *path = catalog->modules.items[id].path;
        if (path && strcmp(path, GROUP_MODULE) == 0)
            return id;
    }
    return catalog_add_module(catalog, &(struct module){.path = GROUP_MODULE});
}

uint32_t groups_reach_function(struct catalog *catalog, const char *name, uint32_t member)
{
    uint32_t module = catalog_is_syscall(catalog, member) ? catalog->functions.items[member].module
                                                          : reach_group_module(catalog);

    /* Groups are added after their members, so the search is short from the end. */
    for (size_t id = catalog->functions.count; id-- > 0;) {
        const struct function *function = &catalog->functions.items[id];
        if (function->module == module && function->name && strcmp(function->name, name) == 0)
            return (uint32_t)id;
    }
    return catalog_add_function(catalog,
                                &(struct function){.name = (char *)name, .module = module});
}
