#include "instrument/excluded_hooks.h"

#include "instrument/branches.h"
#include "os/files.h"
#include "symbols/exclusion.h"
#include "symbols/names.h"

#include <fcntl.h>
#include <unistd.h>

enum hook_kind {
    HOOK_EXACT, /* only the function that holds the call can have made it */
    HOOK_LOOSE_ENTER,
    HOOK_LOOSE_LEAVE,
};

static const struct {
    const char *name;
    enum hook_kind kind;
} hooks[] = {
    {"__fentry__", HOOK_EXACT},
    {"__return__", HOOK_EXACT},
    {"sonde_framed_enter", HOOK_EXACT},
    {"sonde_framed_leave", HOOK_EXACT},
    {"__cyg_profile_func_enter", HOOK_LOOSE_ENTER},
    {"__cyg_profile_func_exit", HOOK_LOOSE_LEAVE},
};

struct hook_remover {
    struct image *image;
    int descriptor;
    uint64_t hook_addresses[COUNT_OF(hooks)]; /* 0 for one that is absent */
};

typedef VECTOR(struct direct_branch) branch_list;

/* A function that was inlined brings its loose hooks along, and only DWARF tells them apart. */
static bool are_all_its_own(struct image *image, const branch_list *calls)
{
    vector_each(call, calls) {
        if (!image_rules_out_inlining(image, call->address))
            return false;
    }
    return true;
}

/* A branch with exactly a hook's address does not come about by chance. */
static bool remove_hook_calls(const struct hook_remover *remover, const struct symbol *function)
{
    struct image *image = remover->image;
    unsigned machine = image_is_thumb_at(image, function->address) ? MACHINE_THUMB : image->machine;
    uint64_t offset;
    struct bytes code = image_bytes_at(image, function->address, &offset);
    code = bytes_over(code.next, MIN(bytes_left(&code), function->size));

    AUTO_FREE branch_list calls = {0};
    size_t counts[HOOK_LOOSE_LEAVE + 1] = {0};
    for (struct direct_branch call = {0};
         branch_find_next(machine, code, function->address, &call);) {
        for (size_t i = 0; i < COUNT_OF(hooks); i++) {
            if (call.target && call.target == remover->hook_addresses[i] &&
                (call.is_call || hooks[i].kind == HOOK_LOOSE_LEAVE)) {
                vector_push(&calls, call);
                counts[hooks[i].kind]++;
            }
        }
    }
    if (counts[HOOK_EXACT] != calls.count &&
        (counts[HOOK_LOOSE_ENTER] != 1 || !are_all_its_own(image, &calls)))
        return true;

    vector_each(call, &calls) {
        uint64_t place = call->address - function->address;
        uint8_t patch[LONGEST_BRANCH];
        memcpy(patch, code.next + place, call->size);
        if (branch_cancel(machine, call, patch) &&
            pwrite(remover->descriptor, patch, call->size, (off_t)(offset + place)) !=
                (ssize_t)call->size)
            return false;
    }
    return true;
}

static bool is_excluded(struct image *image, const struct exclusions *exclusions,
                        const struct symbol *symbol)
{
    AUTO_FREE char *name = name_demangle(symbol->name);
    AUTO_FREE char *file =
        exclusions->files.count ? image_place_of_function(image, symbol->address).file : NULL;

    /* The probe times itself by calling its hooks. */
    return exclusions_cover(exclusions, name, file) && !text_after(symbol->name, "sonde_");
}

static bool patch_file(struct image *image, const struct exclusions *exclusions,
                       struct error *error)
{
    struct bytes symbols = image_section(image, ".symtab");
    if (!bytes_left(&symbols)) {
        error_set(error, ERROR_NOT_FOUND,
                  "%s has no symbols, so what is to be excluded cannot be found", image->path);
        return error_advise(error, "link without -s, and strip it afterwards");
    }

    AUTO_CLOSE int descriptor = open(image->path, O_WRONLY | O_CLOEXEC);
    struct hook_remover remover = {.image = image, .descriptor = descriptor};
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        image_address_of(image, hooks[i].name, &remover.hook_addresses[i]);

    bool ok = descriptor >= 0;
    vector_each(symbol, &image->symbols) {
        if (ok && is_excluded(image, exclusions, symbol))
            ok = remove_hook_calls(&remover, symbol);
    }
    return ok || error_set_system(error, "cannot take the excluded functions' probes out of %s",
                                  image->path);
}

bool excluded_hooks_remove(const char *path, struct error *error)
{
    /* Whatever the compiler made that is no ELF file, such as /dev/null, has no hooks. */
    struct image *image = image_open(path, &(struct symbol_search){0}, IGNORED_ERROR);
    struct exclusions exclusions = exclusions_of_image(image);
    bool ok = !(exclusions.functions.count + exclusions.files.count) ||
              patch_file(image, &exclusions, error);

    exclusions_free(&exclusions);
    image_close(image);
    return ok;
}
