#include "symbols/rtos/rtos.h"

#include "model/recording.h"
#include "symbols/given_images.h"

#include <gelf.h>

/* In the order of RTOS_CHOICES. */
static const struct rtos_kind *const kinds[] = {&freertos_kind};

const struct symbol *rtos_find_variable(const struct image *image, const char *name)
{
    vector_each(symbol, &image->named) {
        const char *rest = text_after(symbol->name, name);
        if (rest && (!*rest || *rest == '.'))
            return symbol;
    }
    return NULL;
}

static bool has_kind(const struct image *image, const struct rtos_kind *kind)
{
    return image->elf && elf_getident(image->elf, NULL)[EI_DATA] == ELFDATA2LSB &&
           rtos_find_variable(image, kind->symbol);
}

bool rtos_find(struct rtos *rtos, int choice, const struct image_cache *images, struct error *error)
{
    *rtos = (struct rtos){0};
    for (int i = 0; i < (int)COUNT_OF(kinds); i++) {
        vector_each(image, &images->given) {
            if ((choice != RTOS_AUTO && choice != RTOS_FIRST_KIND + i) ||
                !has_kind(*image, kinds[i]))
                continue;

            rtos->kind = kinds[i];
            rtos->word_size = gelf_getclass((*image)->elf) == ELFCLASS64 ? 8 : 4;
            rtos->kind->find_layout(rtos, *image, given_images_bias(images, *image));
            rtos->name.size = MIN(rtos->name.size, RTOS_LONGEST_NAME);
            return true;
        }
    }
    if (choice < RTOS_FIRST_KIND)
        return true;

    const struct rtos_kind *kind = kinds[choice - RTOS_FIRST_KIND];
    error_set(error, ERROR_NOT_FOUND, "no image has %s's variable %s", kind->name, kind->symbol);
    return error_advise(error,
                        "pass the firmware with --elf, unstripped; it must be little-endian, "
                        "and its kernel built for one core");
}

void rtos_describe(const struct rtos *rtos, struct catalog *catalog)
{
    metadata_set(metadata_of(catalog), METADATA_RTOS, "{name}", rtos->kind->name);
    if (rtos->is_assumed)
        diagnostics_warn(diagnostics_of(catalog), "rtos-layout-assumed",
                         "the image does not describe {name}'s tasks, so the usual layout is "
                         "assumed; if tasks are missing or unnamed, build the kernel with -g",
                         rtos->kind->name);
}

uint64_t rtos_read_word(const struct rtos *rtos, const struct rtos_memory *memory, uint64_t address)
{
    uint8_t word[sizeof(uint64_t)] = {0};
    struct bytes bytes = bytes_over(word, rtos->word_size);

    return memory->read(memory->context, address, rtos->word_size, word)
               ? bytes_fixed(&bytes, rtos->word_size)
               : 0;
}

uint64_t rtos_read_current(const struct rtos *rtos, const struct rtos_memory *memory)
{
    return rtos->started && !rtos_read_word(rtos, memory, rtos->started)
               ? 0
               : rtos_read_word(rtos, memory, rtos->current);
}

char *rtos_read_name(const struct rtos *rtos, const struct rtos_memory *memory, uint64_t handle)
{
    char name[RTOS_LONGEST_NAME + 1] = "";

    if (!handle || handle % rtos->word_size ||
        rtos_read_word(rtos, memory, handle + rtos->owner) != handle ||
        !memory->read(memory->context, handle + rtos->name.offset, rtos->name.size,
                      (uint8_t *)name))
        return NULL;
    return text_copy(*name ? name : units_address(handle).text);
}
