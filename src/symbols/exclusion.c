#include "symbols/exclusion.h"

#include "symbols/names.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The section is a run of texts, each ended by NUL and led by one of these. */
#define FUNCTION_TAG 'f'
#define FILE_TAG 'F'

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

static void spell_patterns(FILE *output, char tag, const text_list *patterns)
{
    vector_each(pattern, patterns) {
        fprintf(output, "%d,", tag);
        for (const char *next = *pattern; *next; next++)
            fprintf(output, "%d,", (unsigned char)*next);
        fputs("0,", output);
    }
}

char *exclusions_as_assembly(const struct exclusions *exclusions)
{
    char *text = NULL;
    size_t size;
    FILE *output = open_memstream(&text, &size);
    if (!output)
        return text_copy("0");

    spell_patterns(output, FUNCTION_TAG, &exclusions->functions);
    spell_patterns(output, FILE_TAG, &exclusions->files);
    fputc('0', output);
    fclose(output);
    return text;
}

static void add_once(text_list *patterns, const char *pattern)
{
    if (!text_list_has(patterns, pattern))
        vector_push(patterns, (char *)pattern);
}

struct exclusions exclusions_of_image(const struct image *image)
{
    struct exclusions exclusions = {0};
    struct bytes section = image ? image_section(image, EXCLUSION_SECTION) : bytes_over(NULL, 0);

    for (const uint8_t *end; (end = memchr(section.next, 0, bytes_left(&section)));) {
        const char *entry = (const char *)bytes_take(&section, (size_t)(end - section.next) + 1);
        if (*entry == FUNCTION_TAG)
            add_once(&exclusions.functions, entry + 1);
        else if (*entry == FILE_TAG)
            add_once(&exclusions.files, entry + 1);
    }
    return exclusions;
}

bool exclusions_cover(const struct exclusions *exclusions, const char *name, const char *file)
{
    return (name && name_matches_any(&exclusions->functions, name)) ||
           path_matches_any(&exclusions->files, file);
}

void exclusions_free(struct exclusions *exclusions)
{
    vector_free(&exclusions->functions);
    vector_free(&exclusions->files);
}

struct patcher {
    struct image *image;
    int descriptor;
    VECTOR(uint64_t) hooks;
};

static bool is_hook(const struct patcher *patcher, uint64_t address)
{
    vector_each(hook, &patcher->hooks) {
        if (*hook == address)
            return true;
    }
    return false;
}

/* Five bytes that are a call with exactly a hook's address do not come about by chance. */
static bool remove_hook_calls(const struct patcher *patcher, const struct symbol *function)
{
    static const uint8_t no_operation[CALL_SIZE] = {0x0f, 0x1f, 0x44, 0x00, 0x00};
    uint64_t offset;
    struct bytes code = image_bytes_at(patcher->image, function->address, &offset);
    size_t size = MIN(bytes_left(&code), function->size);

    for (size_t i = 0; i + CALL_SIZE <= size; i++) {
        struct bytes operand = bytes_over(code.next + i + 1, CALL_SIZE - 1);
        int32_t distance = (int32_t)bytes_fixed(&operand, CALL_SIZE - 1);
        if (code.next[i] == CALL_OPCODE &&
            is_hook(patcher, function->address + i + CALL_SIZE + (uint64_t)(int64_t)distance) &&
            pwrite(patcher->descriptor, no_operation, CALL_SIZE, (off_t)(offset + i)) != CALL_SIZE)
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

    return exclusions_cover(exclusions, name, file) &&
           strcmp(symbol->name, "sonde_empty_function") != 0;
}

static bool is_stripped(const struct image *image)
{
    struct bytes symbols = image_section(image, ".symtab");
    return !bytes_left(&symbols);
}

bool exclusions_apply_to_file(const char *path, struct error *error)
{
    /* Hooks that inlined functions call too are not here: their events are not the host's. */
    static const char *const exact_hooks[] = {"__fentry__", "__return__", "sonde_framed_enter",
                                              "sonde_framed_leave"};

    /* Whatever the compiler made that is no ELF file, such as /dev/null, has no hooks. */
    struct symbol_search search = {0};
    struct patcher patcher = {.image = image_open(path, &search, error), .descriptor = -1};
    struct exclusions exclusions = exclusions_of_image(patcher.image);
    bool ok = true;

    if (exclusions.functions.count + exclusions.files.count &&
        patcher.image->machine == EM_X86_64) {
        for (size_t i = 0; i < COUNT_OF(exact_hooks); i++) {
            uint64_t address;
            if (image_address_of(patcher.image, exact_hooks[i], &address))
                vector_push(&patcher.hooks, address);
        }

        patcher.descriptor = open(path, O_WRONLY | O_CLOEXEC);
        ok = patcher.descriptor >= 0;
        vector_each(symbol, &patcher.image->symbols) {
            if (ok && is_excluded(patcher.image, &exclusions, symbol))
                ok = remove_hook_calls(&patcher, symbol);
        }
    }

    if (!ok)
        error_set_system(error, "cannot take the excluded functions' probes out of %s", path);
    if (ok && exclusions.functions.count + exclusions.files.count && is_stripped(patcher.image)) {
        error_set(error, ERROR_NOT_FOUND,
                  "%s has no symbols, so what is to be excluded cannot be found", path);
        ok = error_advise(error, "link without -s, and strip it afterwards");
    }
    if (patcher.descriptor >= 0)
        close(patcher.descriptor);
    vector_free(&patcher.hooks);
    exclusions_free(&exclusions);
    image_close(patcher.image);
    return ok;
}
