#include "capture/gdb/stack_sampler.h"

#include "capture/gdb/machines.h"
#include "symbols/given_images.h"

#include <gelf.h>

#define MOST_COMPARED 16
#define COMPARED_SIZE 16

void stack_sampler_start(struct stack_sampler *sampler)
{
    const struct image_cache *images = sampler->images;

    sampler->symbolizer = symbolizer_create(sampler->catalog, sampler->images);
    sampler->image =
        images->given.count && images->given.items[0]->elf ? images->given.items[0] : NULL;
    sampler->target->is_big_endian =
        sampler->image && elf_getident(sampler->image->elf, NULL)[EI_DATA] == ELFDATA2MSB;
    sampler->walker = (struct stack_walker){sampler->target, images, sampler->image,
                                            sampler->stacks == STACK_SAMPLER_DWARF};
}

bool stack_sampler_prepare(struct stack_sampler *sampler, struct error *error)
{
    struct description *description = &sampler->target->description;

    if (!description->registers.count && sampler->image)
        description_assume(description, sampler->image->machine, machine_word_size(sampler->image));
    sampler->pc = description_find(description, "pc rip eip");
    if (!sampler->pc) {
        error_set(error, ERROR_TARGET, "%s does not say which register is the program counter",
                  sampler->target->remote.address);
        return error_advise(
            error,
            "for x86, Arm, AArch64 and RISC-V, pass the image with --elf, and sonde works it out");
    }
    return sampler->stacks == STACK_SAMPLER_NO_STACKS ||
           stack_walker_prepare(&sampler->walker, error);
}

/* The target has no build id to give, but it has its code. */
static void compare_code(struct stack_sampler *sampler, struct given_address place,
                         struct error *error)
{
    char expected[2 * COMPARED_SIZE + 1];
    struct bytes code = image_code_at(place.image, place.address);
    const uint8_t *bytes = bytes_take(&code, COMPARED_SIZE);
    const char *found =
        bytes ? target_read_memory(sampler->target, sampler->addresses[0], COMPARED_SIZE, error)
              : NULL;

    sampler->compared++;
    if (found) {
        bytes_to_hex(bytes, COMPARED_SIZE, expected);
        if (strcasecmp(found, expected) != 0) {
            sampler->different++;
            sampler->suspect = place.image;
        }
    }
}

bool stack_sampler_look(struct stack_sampler *sampler, struct error *error)
{
    if (!target_read_register(sampler->target, sampler->pc, &sampler->addresses[0], error))
        return false;

    struct given_address place = given_images_locate(sampler->images, sampler->addresses[0]);
    sampler->count = 1;
    sampler->unnamed += !place.image;
    error->code = ERROR_NONE;
    if (place.image && sampler->compared < MOST_COMPARED)
        compare_code(sampler, place, error);
    if (sampler->walker.machine && !error->code)
        sampler->count = stack_walker_walk(&sampler->walker, sampler->addresses, error);
    return !error->code;
}

void stack_sampler_judge(const struct stack_sampler *sampler, uint64_t samples)
{
    if (sampler->different * 2 > sampler->compared)
        diagnostics_warn(diagnostics_of(sampler->catalog), "wrong-binary",
                         "{path} is not what the target runs: their code differs at {:plain} of "
                         "{:plain} sampled addresses, so the names are wrong",
                         sampler->suspect->path, sampler->different, sampler->compared);

    /* With no image, the names may yet be given to the report. */
    if (sampler->images->given.count && sampler->unnamed * 2 > samples)
        diagnostics_warn(diagnostics_of(sampler->catalog), "samples-unnamed",
                         "{count} of {total} samples lie outside every known function: pass each "
                         "image that the target runs with --elf",
                         sampler->unnamed, samples);

    stack_walker_judge(&sampler->walker, sampler->catalog);
}

void stack_sampler_free(struct stack_sampler *sampler)
{
    symbolizer_free(sampler->symbolizer);
    stack_walker_free(&sampler->walker);
}
