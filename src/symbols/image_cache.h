/* The binaries and symbol lists that the user named, and the search for any other. */
#ifndef SYMBOLS_IMAGE_CACHE_H
#define SYMBOLS_IMAGE_CACHE_H

#include "base/map.h"
#include "base/options.h"
#include "symbols/image.h"

struct assignment {
    struct module module;
    struct image *image;
};

typedef VECTOR(struct image *) image_list;

struct library {
    struct symbol_search search;
    image_list named;  /* by the user: --elf first, then --symbols */
    image_list given;  /* for the profile being read: those, and any that its archive holds */
    struct map biases; /* of --elf FILE@BIAS, by image */
    image_list found;
    VECTOR(struct assignment) assignments;
    struct image *running_kernel; /* one of those found, or null */

    /* Of images that were opened at a module's path: 1 + the last profile that used each. */
    struct map last_uses;
    uint64_t profile;

    struct map rivals; /* see given.h */
    bool knows_rivals;
};

/* --elf, --symbols, --sysroot and --debug-dir, into a struct symbol_search. */
extern const struct option_spec symbol_search_options[];

/* Opens what `library->search` names. Free the library whether or not this succeeds. */
bool library_load(struct library *library, struct error *error);
void library_free(struct library *library);

/* Opens more of the user's files. Only the search's ELF files and lists count. */
bool library_load_more(struct library *library, const struct symbol_search *more,
                       struct error *error);

/* Closes all but the first `count` of the user's files. No stream may be open. */
void library_unload(struct library *library, size_t count);

/*
 * Between one profile and the next, with no stream open: forgets what the last one brought, and
 * closes the images that it did not use. So no profile gets another's names, and memory does not
 * grow with their number. With `keeps_builds`, whatever has a build id can still be found.
 */
void library_next_profile(struct library *library, bool keeps_builds);

/* Until the next profile, one of the library's images counts as given, or no longer does. */
void library_give(struct library *library, struct image *image, uint64_t bias);
void library_set_aside(struct library *library, const struct image *image);

/*
 * A module's image: among those given, under the sysroot, or at its own path. A file whose build
 * id differs is not it. Returns null, saying why. The image stays the library's.
 */
struct image *library_find(struct library *library, const struct module *module,
                           struct error *error);

/* The same among the ELF files that were given; null if none is, or several might be. */
struct image *library_find_given(const struct library *library, const struct module *module);

/* Opens a copy of an ELF file that is in memory, under a name; null if it is none. */
struct image *library_open_bytes(const struct library *library, struct bytes file,
                                 const char *path);

/* Takes over an image that was opened some other way, and returns it. */
struct image *library_keep(struct library *library, struct image *image);

/* Makes library_find() answer with one of the library's images, as for a module that is no file. */
void library_assign(struct library *library, const struct module *module, struct image *image);

/* The symbols of the Linux kernel that runs here, read once. Returns null, saying why. */
struct image *library_running_kernel(struct library *library, struct error *error);

/* The address of a symbol in any of the given images. */
bool library_address_of(const struct library *library, const char *name, uint64_t *address);

#endif
