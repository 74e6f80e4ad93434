#include "capture/gdb/stack_sampler.h"

#include "base/units.h"
#include "model/recording.h"
#include "symbols/exception_frame.h"
#include "symbols/given_images.h"
#include "symbols/thumb.h"

#include <gelf.h>

/* A wild frame pointer must not send us reading a device's registers. */
#define STACK_REACH (64 * KIBIBYTE)

#define MOST_COMPARED 16
#define COMPARED_SIZE 16

/* A few samples are always in start-up code, or between two instructions of a prologue. */
#define SUSPICIOUS_PART 10

/* A machine's names for its registers, in stubs' several spellings. */
struct target_machine {
    unsigned number; /* as in an ELF header */
    size_t word_size;
    const struct unwind_machine *unwind;
    const char *stack_pointer;
    const char *frame_pointer;
    const char *link_register;
};

static const struct target_machine machines[] = {
    {EM_386, 4, &unwind_i386, "esp rsp", "ebp rbp", NULL},
    {EM_X86_64, 8, &unwind_x86_64, "rsp", "rbp", NULL},
    {EM_ARM, 4, &unwind_arm, "sp r13", "r11", "lr r14"},
    {EM_AARCH64, 8, &unwind_aarch64, "sp", "x29", "x30"},
    {EM_RISCV, 4, &unwind_riscv32, "sp x2", "fp s0 x8", "ra x1"},
    {EM_RISCV, 8, &unwind_riscv64, "sp x2", "fp s0 x8", "ra x1"},
};

static size_t word_size_of(const struct image *image)
{
    return gelf_getclass(image->elf) == ELFCLASS64 ? 8 : 4;
}

void stack_sampler_start(struct stack_sampler *sampler)
{
    const struct image_cache *images = sampler->images;

    sampler->symbolizer = symbolizer_create(sampler->catalog, sampler->images);
    sampler->unwinder.uses_only_frame_pointers = sampler->stacks == STACK_SAMPLER_FRAME_POINTERS;
    sampler->image =
        images->given.count && images->given.items[0]->elf ? images->given.items[0] : NULL;
    sampler->target->is_big_endian =
        sampler->image && elf_getident(sampler->image->elf, NULL)[EI_DATA] == ELFDATA2MSB;
}

static bool need(struct stack_sampler *sampler, const char *names, unsigned number)
{
    const struct target_register *which = description_find(&sampler->target->description, names);

    if (which)
        vector_push(&sampler->needed, (struct needed_register){which, number});
    return which;
}

static bool prepare_unwinding(struct stack_sampler *sampler, struct error *error)
{
    const struct target_machine *machine = NULL;
    for (size_t i = 0; sampler->image && i < COUNT_OF(machines); i++) {
        if (machines[i].number == sampler->image->machine &&
            machines[i].word_size == word_size_of(sampler->image))
            machine = &machines[i];
    }
    if (!machine) {
        error_set(error, ERROR_UNSUPPORTED,
                  "sonde knows the stacks of x86, Arm, AArch64 and RISC-V only");
        return error_advise(error, "leave out --stacks");
    }

    const struct unwind_machine *unwind = machine->unwind;
    if (!need(sampler, machine->stack_pointer, unwind->stack_pointer) ||
        !need(sampler, machine->frame_pointer, unwind->frame_pointer) ||
        (machine->link_register && !need(sampler, machine->link_register, unwind->link_register))) {
        error_set(error, ERROR_MISMATCH, "%s is not for the processor at %s", sampler->image->path,
                  sampler->target->remote.address);
        return error_advise(error, "pass the image that the target runs with --elf");
    }

    /* Thumb code has another frame pointer, and an odd entry address. */
    GElf_Ehdr header;
    bool is_thumb = unwind == &unwind_arm && need(sampler, "r7", unwind_thumb.frame_pointer) &&
                    gelf_getehdr(sampler->image->elf, &header) && header.e_entry % 2;
    sampler->machine = is_thumb ? &unwind_thumb : unwind;
    sampler->process_stack = description_find(&sampler->target->description, "psp sp_process");
    return true;
}

bool stack_sampler_prepare(struct stack_sampler *sampler, struct error *error)
{
    struct description *description = &sampler->target->description;

    if (!description->registers.count && sampler->image)
        description_assume(description, sampler->image->machine, word_size_of(sampler->image));
    sampler->pc = description_find(description, "pc rip eip");
    if (!sampler->pc) {
        error_set(error, ERROR_TARGET, "%s does not say which register is the program counter",
                  sampler->target->remote.address);
        return error_advise(
            error, "for x86, Arm, AArch64 and RISC-V, the image tells: pass it with --elf");
    }
    return sampler->stacks == STACK_SAMPLER_NO_STACKS || prepare_unwinding(sampler, error);
}

/* Neighbouring frames share a block, so a stack takes few requests. */
static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    struct stack_sampler *sampler = context;
    size_t size = sampler->machine->word_size;
    uint64_t start = address - address % STACK_SAMPLER_BLOCK_SIZE;
    if (address - sampler->stack_pointer > STACK_REACH || address % size || sampler->error->code)
        return false;

    if (!sampler->has_block || sampler->block_address != start) {
        const char *digits =
            target_read_memory(sampler->target, start, STACK_SAMPLER_BLOCK_SIZE, sampler->error);
        if (!digits)
            return false;
        memcpy(sampler->block, digits, sizeof(sampler->block));
        sampler->block_address = start;
        sampler->has_block = true;
    }
    return remote_parse_value(sampler->block + 2 * (address - start), size,
                              sampler->target->is_big_endian, word);
}

static bool leave_handler(struct stack_sampler *sampler, struct unwind_frame *frame)
{
    uint64_t *stack_pointer = &frame->registers[sampler->machine->stack_pointer];

    if (exception_uses_process_stack(frame->link)) {
        sampler->without_process_stack += !sampler->process_stack;
        if (!sampler->process_stack || sampler->error->code ||
            !target_read_register(sampler->target, sampler->process_stack, stack_pointer,
                                  sampler->error))
            return false;
        sampler->stack_pointer = *stack_pointer;
    }
    return exception_unwind(frame);
}

/* An RTOS starts a task with some function's first instruction as its return address. */
static bool is_planted(const struct stack_sampler *sampler, const struct unwind_frame *frame)
{
    struct given_address place = given_images_locate(sampler->images, frame->pc);

    return frame->is_return && place.image && place.address == place.symbol->address &&
           !thumb_follows_call(place.image, place.address);
}

/* Makes the frame its caller's, or that of the code which it interrupted. */
static bool step_out(struct stack_sampler *sampler, struct given_address place,
                     struct unwind_frame *frame)
{
    enum unwind_result result = unwind_step(&sampler->unwinder, place.image, place.address, frame);

    sampler->without_callers += result == UNWIND_LOST && sampler->count == 1 && place.image;
    if (result != UNWIND_CALLER || sampler->machine != &unwind_thumb)
        return result == UNWIND_CALLER;
    return exception_is_return(frame->link) ? leave_handler(sampler, frame)
                                            : !is_planted(sampler, frame);
}

static void add_callers(struct stack_sampler *sampler, struct error *error)
{
    struct unwind_frame frame = {.machine = sampler->machine,
                                 .pc = sampler->addresses[0],
                                 .read = read_stack,
                                 .context = sampler};

    vector_each(needed, &sampler->needed) {
        if (!target_read_register(sampler->target, needed->which, &frame.registers[needed->number],
                                  error))
            return;
    }
    sampler->stack_pointer = frame.registers[sampler->machine->stack_pointer];
    sampler->has_block = false;
    sampler->error = error;

    struct given_address place = given_images_locate(sampler->images, frame.pc);
    while (sampler->count < STACK_SAMPLER_DEEPEST && step_out(sampler, place, &frame)) {
        uint64_t address = frame.pc - frame.is_return;
        place = given_images_locate(sampler->images, address);
        if (!place.image)
            return;
        sampler->addresses[sampler->count++] = address;
    }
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
    if (sampler->machine && !error->code)
        add_callers(sampler, error);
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

    if (sampler->without_process_stack)
        diagnostics_warn(diagnostics_of(sampler->catalog), "no-process-stack",
                         "{count} of {total} stacks end at an exception handler: what it "
                         "interrupted is on the process stack, and the stub has no register psp",
                         sampler->without_process_stack, samples);
    if (sampler->without_callers * SUSPICIOUS_PART > samples)
        diagnostics_warn(diagnostics_of(sampler->catalog), "no-callers",
                         "{count} of {total} samples have no callers, as their code has no {}, so "
                         "callers' totals are too low",
                         sampler->without_callers, samples,
                         sampler->stacks == STACK_SAMPLER_DWARF ? "unwinding tables"
                                                                : "frame pointer");
}

void stack_sampler_free(struct stack_sampler *sampler)
{
    symbolizer_free(sampler->symbolizer);
    unwinder_free(&sampler->unwinder);
    vector_free(&sampler->needed);
}
