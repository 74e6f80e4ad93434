#include "symbols/thread_root.h"

#include "os/files.h"
#include "symbols/frame_index.h"

#include <gelf.h>

/* A program's entry makes its one call within this, and the dynamic linker's makes both. */
#define ENTRY_SIZE 64

/* From the C library's code that calls main() or a thread's function, to the next exported name. */
#define FARTHEST_STARTER 2048

static const char *const root_names[] = {
    "main",
    "_start",
    "_dl_start",
    "_dl_start_user",
    "__libc_start_call_main",
    "__libc_start_main",
    "__libc_start_main_impl",
    "libc_start_main_stage2",
    "start_thread",
    "thread_start",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "__start_context",
    "__startcontext",
    "make_fcontext",
    NULL,
};

/* After "runtime.": where a goroutine or a thread begins, or moves to the scheduler's stack. */
static const char *const go_root_names[] = {
    "goexit", "mstart",    "mstart0",     "rt0_go",     "clone",
    "mcall",  "morestack", "systemstack", "asmcgocall", NULL,
};

/* A name may go on with the suffix of a clone or of Go's ABI. */
static bool is_among(const char *name, const char *const *names)
{
    size_t length = strcspn(name, ".");

    for (; *names; names++) {
        if (**names == *name && strncmp(name, *names, length) == 0 && !(*names)[length])
            return true;
    }
    return false;
}

static bool is_root_name(const char *name)
{
    const char *in_go = text_after(name, "runtime.");

    /* Every function of Go's package main starts so. */
    if (text_after(name, "main."))
        return false;
    return in_go ? is_among(in_go, go_root_names) : is_among(name, root_names);
}

static bool is_c_library(const struct image *image)
{
    static const char *const prefixes[] = {"libc.so", "libc-2.", "libpthread", "ld-musl"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_after(path_base(image->path), prefixes[i]))
            return true;
    }
    return false;
}

/* Stripping takes the starters' names, but each lies just before the function that it serves. */
static bool is_unnamed_starter(const struct image *image, uint64_t address)
{
    size_t index = vector_count_leading(each, &image->symbols, each->address <= address);
    if (index == image->symbols.count)
        return false;

    const struct symbol *next = &image->symbols.items[index];
    return next->address - address < FARTHEST_STARTER &&
           (strcmp(next->name, "__libc_start_main") == 0 ||
            strcmp(next->name, "pthread_create") == 0);
}

/* makecontext() plants a return to the first instruction of a function, which no call pushes. */
static bool returns_to_context_start(struct image *image, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, address + 1);

    if (symbol)
        return symbol->address == address + 1 && strstr(symbol->name, "__start_context");
    return is_c_library(image) && frame_index_function_start(image, address + 2) == address + 1;
}

bool thread_root_is_at(struct image *image, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, address);
    GElf_Ehdr header;

    if (symbol && is_root_name(symbol->name))
        return true;
    if (!image->elf || (symbol && address + 1 < symbol->address + symbol->size))
        return false;
    if (returns_to_context_start(image, address))
        return true;
    if (symbol)
        return false;

    return (gelf_getehdr(image->elf, &header) && address - header.e_entry < ENTRY_SIZE) ||
           (is_c_library(image) && is_unnamed_starter(image, address));
}
