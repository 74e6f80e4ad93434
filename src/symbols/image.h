/* What is known of one program or library: from an ELF file and its debug file, or from a list. */
#ifndef SYMBOLS_IMAGE_H
#define SYMBOLS_IMAGE_H

#include "base/bytes.h"
#include "model/catalog.h"
#include "symbols/go_table.h"
#include "symbols/lines.h"
#include "symbols/table.h"

/* Where to look for binaries and their debug files. All zero means the usual places. */
struct symbol_search {
    text_list elf_files;
    text_list symbol_lists;
    text_list debug_directories;
    const char *sysroot;
};

struct image {
    char *path;
    bool is_copy; /* it came from memory, and not from the file at its path */
    struct build_id build_id;
    unsigned machine; /* as in an ELF header; 0 for a list */
    symbol_table symbols;
    symbol_table named;       /* every symbol as it was read, of any type, in no order */
    symbol_table mapped_code; /* Arm: the ranges that mapping symbols call code */

    Elf *elf; /* null for a list */
    Elf *debug_elf;
    bool is_packaged;    /* that is one of the system's debug files */
    text_list cut_names; /* of symbols whose names went on with a version */
    byte_buffer text;    /* a list's names */
    struct go_table go;
    struct map go_inlined;
    Elf *mini_elf; /* see mini_debug.h; or null */
    byte_buffer mini_contents;
    struct lines *lines;
    bool has_tried_lines;
    symbol_table frames; /* see frame_index.h; only for a file with no index of its own */
    bool has_tried_frames;
};

/* Reads the file now, so that deleting or rebuilding it afterwards changes nothing. */
struct image *image_open(const char *path, const struct symbol_search *search, struct error *error);

/* The same for a file that is in memory, under a name. Null if it is no ELF file. */
struct image *image_open_bytes(struct bytes file, const char *path,
                               const struct symbol_search *search);

/*
 * If it has no debug information, asks the servers in DEBUGINFOD_URLS, and reads its symbols anew.
 * Nothing may have used the image yet.
 */
void image_fetch_debug_file(struct image *image);

/* Takes over a debug file that was opened by itself. */
void image_adopt_debug_file(struct image *image, struct image *debug);

void image_close(struct image *image);

/* Returns false if no symbol has this name. */
bool image_address_of(const struct image *image, const char *name, uint64_t *address);
bool image_has_symbol(const struct image *image, const char *name);

struct source_place image_place_of_function(struct image *image, uint64_t address);
struct source_place image_place_at(struct image *image, uint64_t address);

/* See lines_find_member(). */
bool image_find_member(struct image *image, const char *tag, const char *member,
                       struct member_place *place);

/* Appends the functions that were inlined at an address, outermost first. */
void image_inlined_at(struct image *image, uint64_t address, inlined_list *found);

/* Whether it has anything to find them by, there. */
bool image_tells_inlining(struct image *image, uint64_t address);

/* False also where there is no debug information to tell. */
bool image_rules_out_inlining(struct image *image, uint64_t address);

/* By the mapping symbols; where they were stripped, by the entry point. */
bool image_is_thumb_at(const struct image *image, uint64_t address);

/* Whether the address is in an executable section, whether or not a symbol covers it. */
bool image_has_code_at(const struct image *image, uint64_t address);

/* A section's contents; empty if there is no such section. */
struct bytes image_section(const struct image *image, const char *name);

/* The file's bytes from an address to the end of its segment. */
struct bytes image_code_at(const struct image *image, uint64_t address);

/* The address, as linked, of an offset in the file. False if no segment of code holds it. */
bool image_address_at(const struct image *image, uint64_t offset, uint64_t *address);

/* As image_code_at(), and where in the file they lie. */
struct bytes image_bytes_at(const struct image *image, uint64_t address, uint64_t *offset);

#endif
