#include "capture/gdb/machines.h"

#include <gelf.h>
#include <stdio.h>

static const struct {
    unsigned number; /* as in an ELF header */
    const struct unwind_machine *unwind;
    const char *own_register; /* which no other machine of that word size has */
} machines[] = {
    {EM_386, &unwind_i386, "eip"},     {EM_X86_64, &unwind_x86_64, "rip"},
    {EM_ARM, &unwind_arm, "lr"},       {EM_RISCV, &unwind_riscv32, "ra"},
    {EM_RISCV, &unwind_riscv64, "ra"}, {EM_AARCH64, &unwind_aarch64, "x30"},
};

static const char *const riscv_names[UNWIND_REGISTERS] = {
    "zero", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "fp s0", "s1", "a0",
    "a1",   "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3",    "s4", "s5",
    "s6",   "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5",    "t6",
};

size_t machine_word_size(const struct image *image)
{
    return gelf_getclass(image->elf) == ELFCLASS64 ? 8 : 4;
}

/* Thumb code has another frame pointer, and an odd entry address. A Cortex-M runs no other. */
static bool is_thumb(const struct description *description, const struct image *image)
{
    GElf_Ehdr header;

    return description_find(description, "xpsr") ||
           (image && gelf_getehdr(image->elf, &header) && header.e_entry % 2);
}

const struct unwind_machine *machine_find(const struct description *description,
                                          const struct image *image)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct unwind_machine *machine = machines[i].unwind;
        const struct target_register *own = description_find(description, machines[i].own_register);

        if (image ? machines[i].number == image->machine &&
                        machine->word_size == machine_word_size(image)
                  : own && own->size == machine->word_size)
            return machine == &unwind_arm && is_thumb(description, image) ? &unwind_thumb : machine;
    }
    return NULL;
}

const struct target_register *machine_register(const struct description *description,
                                               const struct unwind_machine *machine,
                                               unsigned number)
{
    bool is_stack = number == machine->stack_pointer;
    bool is_frame = number == machine->frame_pointer;
    char names[32];

    if (machine == &unwind_i386)
        return description_find(description, is_stack ? "esp rsp" : is_frame ? "ebp rbp" : "");
    if (machine == &unwind_x86_64)
        return description_find(description, is_stack ? "rsp" : is_frame ? "rbp" : "");

    if (machine == &unwind_aarch64)
        snprintf(names, sizeof(names), "%sx%u", is_stack ? "sp " : "", number);
    else if (machine == &unwind_riscv32 || machine == &unwind_riscv64)
        snprintf(names, sizeof(names), "%s x%u", riscv_names[number], number);
    else
        snprintf(names, sizeof(names), "%sr%u",
                 is_stack                           ? "sp "
                 : number == machine->link_register ? "lr "
                                                    : "",
                 number);
    return description_find(description, names);
}
