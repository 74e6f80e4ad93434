/* The binaries and symbol lists that the user named, and the search for any other. */
#ifndef SYMBOLS_IMAGE_CACHE_H
#define SYMBOLS_IMAGE_CACHE_H

#include "base/map.h"
#include "base/options.h"
#include "symbols/image.h"

struct image_assignment {
    struct module module;
    struct image *image;
};

typedef VECTOR(struct image *) image_list;

struct image_cache {
    struct symbol_search search;
    bool is_offline; /* image_cache_fetch() then asks no server */

    image_list named;  /* by the user: --elf first, then --symbols */
    image_list given;  /* for the profile being read: those, and any that its archive holds */
    struct map biases; /* of --elf FILE@BIAS, by image */
    image_list found;
    VECTOR(struct image_assignment) assignments;
    struct image *running_kernel; /* one of those found, or null */

    /* Of images that were opened at a module's path: 1 + the last profile that used each. */
    struct map last_uses;
    uint64_t profile;

    struct map rivals; /* see given_images.h */
    bool knows_rivals;
};

/* --elf, --symbols, --sysroot and --debug-dir, into a struct symbol_search. */
extern const struct option_spec symbol_search_options[];

/* Opens what `images->search` names. Free the cache whether or not this succeeds. */
bool image_cache_load(struct image_cache *images, struct error *error);
void image_cache_free(struct image_cache *images);

/* Opens more of the user's files. Only the search's ELF files and lists count. */
bool image_cache_load_more(struct image_cache *images, const struct symbol_search *more,
                           struct error *error);

/* Closes all but the first `count` of the user's files. No stream may be open. */
void image_cache_unload(struct image_cache *images, size_t count);

/*
 * Between one profile and the next, with no stream open: forgets what the last one brought, and
 * closes the images that it did not use. So no profile gets another's names, and memory does not
 * grow with their number. With `keeps_builds`, whatever has a build id can still be found.
 */
void image_cache_next_profile(struct image_cache *images, bool keeps_builds);

/*
 * Forgets the images that it has found, but for those in a set of their addresses. Returns the
 * forgotten ones, for the caller to close.
 */
image_list image_cache_give_up_others(struct image_cache *images, const struct map *wanted);

/* Until the next profile, one of the cache's images counts as given, or no longer does. */
void image_cache_give(struct image_cache *images, struct image *image, uint64_t bias);
void image_cache_set_aside(struct image_cache *images, const struct image *image);

/*
 * A module's image: among those given, under the sysroot, or at its own path. A file whose build
 * id differs is not it. Returns null, saying why. The image stays the cache's.
 */
struct image *image_cache_find(struct image_cache *images, const struct module *module,
                               struct error *error);

/*
 * The same, but what this machine lacks is asked of the servers in DEBUGINFOD_URLS. That takes any
 * time, so it is not for live sources.
 */
struct image *image_cache_fetch(struct image_cache *images, const struct module *module);

/* The same among the ELF files that were given; null if none is, or several might be. */
struct image *image_cache_find_given(const struct image_cache *images, const struct module *module);

/* Whether an image, which may be null, is the module's only because it lay at the module's path. */
bool image_cache_found_at_path(const struct image_cache *images, const struct module *module,
                               const struct image *image);

/* Takes over an image that was opened some other way, and returns it. */
struct image *image_cache_keep(struct image_cache *images, struct image *image);

/* Makes image_cache_find() answer with one of its images, as for a module that is no file. */
void image_cache_assign(struct image_cache *images, const struct module *module,
                        struct image *image);

/* The symbols of the Linux kernel that runs here, read once. Returns null, saying why. */
struct image *image_cache_running_kernel(struct image_cache *images, struct error *error);

/* The address of a symbol in any of the given images. */
bool image_cache_address_of(const struct image_cache *images, const char *name, uint64_t *address);

#endif
