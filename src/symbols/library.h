/* The binaries and symbol lists that the user named, and the search for any other. */
#ifndef SYMBOLS_LIBRARY_H
#define SYMBOLS_LIBRARY_H

#include "base/map.h"
#include "base/options.h"
#include "symbols/image.h"

struct assignment {
    struct module module;
    struct image *image;
};

struct library {
    struct symbol_search search;
    VECTOR(struct image *) given; /* --elf first, then --symbols */
    struct map biases;            /* of --elf FILE@BIAS, by image */
    VECTOR(struct image *) found;
    VECTOR(struct assignment) assignments;
    struct image *running_kernel; /* one of those found, or null */
};

/* --elf, --symbols, --sysroot and --debug-dir, into a struct symbol_search. */
extern const struct option_spec symbol_search_options[];

/* Opens what `library->search` names. Free the library whether or not this succeeds. */
bool library_load(struct library *library, struct error *error);
void library_free(struct library *library);

/*
 * A module's image: among those given, under the sysroot, or at its own path. A file whose build
 * id differs is not it. Returns null, saying why. The image stays the library's.
 */
struct image *library_find(struct library *library, const struct module *module,
                           struct error *error);

/* The same among the ELF files that the user named; or null. */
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
