#include "capture/gdb/stack_sampler.h"

#include "base/units.h"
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
struct machine {
    unsigned number; /* as in an ELF header */
    size_t word_size;
    const struct unwind_machine *unwind;
    const char *stack_pointer;
    const char *frame_pointer;
    const char *link_register;
};

static const struct machine machines[] = {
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

void viewer_start(struct viewer *viewer)
{
    const struct library *library = viewer->library;

    viewer->namer = namer_create(viewer->catalog, viewer->library);
    viewer->unwinder.uses_only_frame_pointers = viewer->stacks == VIEWER_FRAME_POINTERS;
    viewer->image =
        library->given.count && library->given.items[0]->elf ? library->given.items[0] : NULL;
    viewer->target->is_big_endian =
        viewer->image && elf_getident(viewer->image->elf, NULL)[EI_DATA] == ELFDATA2MSB;
}

static bool need(struct viewer *viewer, const char *names, unsigned number)
{
    const struct target_register *which = description_find(&viewer->target->description, names);

    if (which)
        vector_push(&viewer->needed, (struct needed_register){which, number});
    return which;
}

static bool prepare_unwinding(struct viewer *viewer, struct error *error)
{
    const struct machine *machine = NULL;
    for (size_t i = 0; viewer->image && i < COUNT_OF(machines); i++) {
        if (machines[i].number == viewer->image->machine &&
            machines[i].word_size == word_size_of(viewer->image))
            machine = &machines[i];
    }
    if (!machine) {
        error_set(error, "sonde knows the stacks of x86, Arm, AArch64 and RISC-V only");
        return error_advise(error, "leave out --stacks");
    }

    const struct unwind_machine *unwind = machine->unwind;
    if (!need(viewer, machine->stack_pointer, unwind->stack_pointer) ||
        !need(viewer, machine->frame_pointer, unwind->frame_pointer) ||
        (machine->link_register && !need(viewer, machine->link_register, unwind->link_register))) {
        error_set(error, "%s is not for the processor at %s", viewer->image->path,
                  viewer->target->remote.address);
        return error_advise(error, "pass the image that the target runs with --elf");
    }

    /* Thumb code has another frame pointer, and an odd entry address. */
    GElf_Ehdr header;
    bool is_thumb = unwind == &unwind_arm && need(viewer, "r7", unwind_thumb.frame_pointer) &&
                    gelf_getehdr(viewer->image->elf, &header) && header.e_entry % 2;
    viewer->machine = is_thumb ? &unwind_thumb : unwind;
    viewer->process_stack = description_find(&viewer->target->description, "psp sp_process");
    return true;
}

bool viewer_prepare(struct viewer *viewer, struct error *error)
{
    struct description *description = &viewer->target->description;

    if (!description->registers.count && viewer->image)
        description_assume(description, viewer->image->machine, word_size_of(viewer->image));
    viewer->pc = description_find(description, "pc rip eip");
    if (!viewer->pc) {
        error_set(error, "%s does not say which register is the program counter",
                  viewer->target->remote.address);
        return error_advise(
            error, "for x86, Arm, AArch64 and RISC-V, the image tells: pass it with --elf");
    }
    return viewer->stacks == VIEWER_NO_STACKS || prepare_unwinding(viewer, error);
}

/* Neighbouring frames share a block, so a stack takes few requests. */
static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    struct viewer *viewer = context;
    size_t size = viewer->machine->word_size;
    uint64_t start = address - address % VIEWER_BLOCK_SIZE;
    if (address - viewer->stack_pointer > STACK_REACH || address % size || *viewer->error->cause)
        return false;

    if (!viewer->has_block || viewer->block_address != start) {
        const char *digits =
            target_read_memory(viewer->target, start, VIEWER_BLOCK_SIZE, viewer->error);
        if (!digits)
            return false;
        memcpy(viewer->block, digits, sizeof(viewer->block));
        viewer->block_address = start;
        viewer->has_block = true;
    }
    return remote_parse_value(viewer->block + 2 * (address - start), size,
                              viewer->target->is_big_endian, word);
}

static bool leave_handler(struct viewer *viewer, struct unwind_frame *frame)
{
    uint64_t *stack_pointer = &frame->registers[viewer->machine->stack_pointer];

    if (exception_uses_process_stack(frame->link)) {
        viewer->without_process_stack += !viewer->process_stack;
        if (!viewer->process_stack || *viewer->error->cause ||
            !target_read_register(viewer->target, viewer->process_stack, stack_pointer,
                                  viewer->error))
            return false;
        viewer->stack_pointer = *stack_pointer;
    }
    return exception_unwind(frame);
}

/* An RTOS starts a task with some function's first instruction as its return address. */
static bool is_planted(const struct viewer *viewer, const struct unwind_frame *frame)
{
    struct given_place place = given_locate(viewer->library, frame->pc);

    return frame->is_return && place.image && place.address == place.symbol->address &&
           !thumb_follows_call(place.image, place.address);
}

/* Makes the frame its caller's, or that of the code which it interrupted. */
static bool step_out(struct viewer *viewer, struct given_place place, struct unwind_frame *frame)
{
    enum unwind_result result = unwind_step(&viewer->unwinder, place.image, place.address, frame);

    viewer->without_callers += result == UNWIND_LOST && viewer->count == 1 && place.image;
    if (result != UNWIND_CALLER || viewer->machine != &unwind_thumb)
        return result == UNWIND_CALLER;
    return exception_is_return(frame->link) ? leave_handler(viewer, frame)
                                            : !is_planted(viewer, frame);
}

static void add_callers(struct viewer *viewer, struct error *error)
{
    struct unwind_frame frame = {.machine = viewer->machine,
                                 .pc = viewer->addresses[0],
                                 .read = read_stack,
                                 .context = viewer};

    vector_each(needed, &viewer->needed) {
        if (!target_read_register(viewer->target, needed->which, &frame.registers[needed->number],
                                  error))
            return;
    }
    viewer->stack_pointer = frame.registers[viewer->machine->stack_pointer];
    viewer->has_block = false;
    viewer->error = error;

    struct given_place place = given_locate(viewer->library, frame.pc);
    while (viewer->count < VIEWER_DEEPEST && step_out(viewer, place, &frame)) {
        uint64_t address = frame.pc - frame.is_return;
        place = given_locate(viewer->library, address);
        if (!place.image)
            return;
        viewer->addresses[viewer->count++] = address;
    }
}

/* The target has no build id to give, but it has its code. */
static void compare_code(struct viewer *viewer, struct given_place place, struct error *error)
{
    char expected[2 * COMPARED_SIZE + 1];
    uint64_t unused;
    struct bytes code = image_bytes_at(place.image, place.address, &unused);
    const uint8_t *bytes = bytes_take(&code, COMPARED_SIZE);
    const char *found =
        bytes ? target_read_memory(viewer->target, viewer->addresses[0], COMPARED_SIZE, error)
              : NULL;

    viewer->compared++;
    if (found) {
        bytes_to_hex(bytes, COMPARED_SIZE, expected);
        if (strcasecmp(found, expected) != 0) {
            viewer->different++;
            viewer->suspect = place.image;
        }
    }
}

bool viewer_look(struct viewer *viewer, struct error *error)
{
    if (!target_read_register(viewer->target, viewer->pc, &viewer->addresses[0], error))
        return false;

    struct given_place place = given_locate(viewer->library, viewer->addresses[0]);
    viewer->count = 1;
    viewer->unnamed += !place.image;
    *error->cause = '\0';
    if (place.image && viewer->compared < MOST_COMPARED)
        compare_code(viewer, place, error);
    if (viewer->machine && !*error->cause)
        add_callers(viewer, error);
    return !*error->cause;
}

void viewer_judge(const struct viewer *viewer, uint64_t samples)
{
    if (viewer->different * 2 > viewer->compared)
        catalog_warn(viewer->catalog,
                     "%s is not what the target runs: their code differs at %u of %u sampled "
                     "addresses, so the names are wrong",
                     viewer->suspect->path, viewer->different, viewer->compared);

    /* With no image, the names may yet be given to the report. */
    if (viewer->library->given.count && viewer->unnamed * 2 > samples)
        catalog_warn(viewer->catalog,
                     "%s of %s samples lie outside every known function: pass each image that the "
                     "target runs with --elf",
                     units_count(viewer->unnamed).text, units_count(samples).text);

    if (viewer->without_process_stack)
        catalog_warn(viewer->catalog,
                     "%s of %s stacks end at an exception handler: what it interrupted is on the "
                     "process stack, and the stub has no register psp",
                     units_count(viewer->without_process_stack).text, units_count(samples).text);
    if (viewer->without_callers * SUSPICIOUS_PART > samples)
        catalog_warn(viewer->catalog,
                     "%s of %s samples have no callers, as their code has no %s, so callers' "
                     "totals are too low",
                     units_count(viewer->without_callers).text, units_count(samples).text,
                     viewer->stacks == VIEWER_DWARF ? "unwinding tables" : "frame pointer");
}

void viewer_free(struct viewer *viewer)
{
    namer_free(viewer->namer);
    unwinder_free(&viewer->unwinder);
    vector_free(&viewer->needed);
}
