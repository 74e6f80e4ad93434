/* Turns addresses into a catalog's functions, adding each when it is first met. Takes no lock. */
#ifndef SYMBOLS_SYMBOLIZER_H
#define SYMBOLS_SYMBOLIZER_H

#include "model/recording.h"
#include "symbols/image_cache.h"

struct symbolizer;

struct symbolizer *symbolizer_create(struct catalog *catalog, struct image_cache *images);
void symbolizer_free(struct symbolizer *symbolizer);

/*
 * For a catalog that was read from a file: takes up the modules and functions that it has, so that
 * they keep their ids. Call it first.
 */
void symbolizer_adopt(struct symbolizer *symbolizer);

/*
 * For live sources that name the same running programs. A file is then one module, by whichever
 * path it is reached, and a function with no symbol has one id for all its addresses. Functions of
 * the system's own libraries go without file and line: the C library's take longer to read than a
 * short program to run. The modules that it already has are shared too.
 */
void symbolizer_share(struct symbolizer *symbolizer);

/*
 * For a catalog whose modules and functions are another's work, and may still be growing. Only
 * symbolizer_inlined() may be used, and it finds each module's image when it first needs it. With
 * `trusts_paths`, a module that has no build id is taken to be the file at its path.
 */
void symbolizer_follow(struct symbolizer *symbolizer, bool trusts_paths);

/* For samples: in a module, a function with no symbol has one id for all its addresses. */
void symbolizer_group_unnamed(struct symbolizer *symbolizer);

/*
 * From now on, functions may lack their file and line until symbolizer_finish_lines(). Nothing else
 * may read an image's debug file in between.
 */
void symbolizer_defer_lines(struct symbolizer *symbolizer);
void symbolizer_finish_lines(struct symbolizer *symbolizer);

/* If lines are deferred, starts on those of an image whose functions will soon be named. */
void symbolizer_prepare_lines(struct symbolizer *symbolizer, struct image *image);

/* The catalog's id of a module. If its binary cannot be had, there is a warning. */
uint32_t symbolizer_module(struct symbolizer *symbolizer, const struct module *module);

/*
 * The same for a module whose image is known, where another may have had the same path; or is known
 * to be missing, and null. There is no warning.
 */
uint32_t symbolizer_module_of_image(struct symbolizer *symbolizer, const struct module *module,
                                    struct image *image);

/* Forgets modules and functions whose ids are about to be retired. Each set is of 1 + an id. */
void symbolizer_forget(struct symbolizer *symbolizer, const struct map *modules,
                       const struct map *functions);

/* A module's image, or null. */
struct image *symbolizer_image(const struct symbolizer *symbolizer, uint32_t module);

/*
 * The function that holds an address, as linked. With NO_MODULE, it is as symbolizer_locate() finds
 * it. An address with no symbol is a function of its own.
 */
uint32_t symbolizer_function(struct symbolizer *symbolizer, uint32_t module, uint64_t address);

/* A function that is only an address, whatever image has a symbol there. */
uint32_t symbolizer_address(struct symbolizer *symbolizer, uint64_t address);

/* The function that holds an address, as linked, in a known image. */
uint32_t symbolizer_function_in(struct symbolizer *symbolizer, struct image *image,
                                uint64_t address);

/*
 * The same for a bare address, as it was when it ran; `offset` is where in the function it lies.
 * Where two given images conflict, it stays an address, with a warning. With no symbol, it goes to
 * the start of its function, if a given image's unwinding tables tell that.
 */
uint32_t symbolizer_locate(struct symbolizer *symbolizer, uint64_t address, uint32_t *offset);

void symbolizer_warn_of_rival(struct diagnostics *diagnostics, const struct image *one,
                              const struct image *other);

/*
 * Appends the functions that were inlined into another at an address, outermost first. Each has
 * one id, wherever it was inlined.
 */
void symbolizer_inlined(struct symbolizer *symbolizer, uint32_t function, uint64_t address,
                        id_list *chain);

/* A function that stands for something other than code, such as "[unknown]". */
uint32_t symbolizer_label(struct symbolizer *symbolizer, const char *name);

/* A recorded module's image, or null: one at its path is trusted only if a build id vouches. */
struct image *symbolizer_find_recorded(struct image_cache *images, const struct module *module);

/* Fills in a function's name, start, file and line from an image. False if no symbol covers it. */
bool symbolizer_describe(struct image *image, struct function *function);

#endif
