#include "capture/gdb/stack_walker.h"

#include "base/units.h"
#include "capture/gdb/machines.h"
#include "symbols/exception_frame.h"
#include "symbols/given_images.h"
#include "symbols/names.h"
#include "symbols/thread_root.h"
#include "symbols/thumb.h"

#include <gelf.h>

/* A wild frame pointer must not send us reading a device's registers. */
#define STACK_REACH (64 * KIBIBYTE)

/* Nor a wild return address. A Cortex-M has only memory below this. */
#define CORTEX_M_DEVICES 0x40000000
#define CORTEX_M_RESET_LINK UINT32_MAX

/* A few samples are always in start-up code, or in the middle of a switch of tasks. */
#define SUSPICIOUS_PART 10
#define NOTABLE_PART 20

enum frame_link {
    LINK_CALLER,
    LINK_ROOT,
    LINK_LOST,
};

/* What an RTOS has its tasks return to. A call that never returns may lie just before one. */
static const char *const task_exits[] = {"prvTaskExitError", "osThreadExit", "rt_thread_exit",
                                         "OS_TaskReturn"};

/* Neighbouring frames share a block, so a stack takes few requests. */
static bool read_stack(void *context, uint64_t address, uint64_t *word)
{
    struct stack_walker *walker = context;
    size_t size = walker->machine->word_size;
    uint64_t start = address - address % STACK_WALKER_BLOCK_SIZE;
    if (address - walker->stack_pointer > STACK_REACH || address % size || walker->error->code)
        return false;

    if (!walker->has_block || walker->block_address != start) {
        const char *digits =
            target_read_memory(walker->target, start, STACK_WALKER_BLOCK_SIZE, walker->error);
        if (!digits)
            return false;
        memcpy(walker->block, digits, sizeof(walker->block));
        walker->block_address = start;
        walker->has_block = true;
    }
    return remote_parse_value(walker->block + 2 * (address - start), size,
                              walker->target->is_big_endian, word);
}

static const uint8_t *read_code_block(struct stack_walker *walker, uint64_t start)
{
    uint8_t *block = map_get_pointer(&walker->code_blocks, start);
    if (block || walker->error->code)
        return block;

    const char *digits =
        target_read_memory(walker->target, start, STACK_WALKER_BLOCK_SIZE, walker->error);
    if (!digits)
        return NULL;

    block = memory_zeroed(1, STACK_WALKER_BLOCK_SIZE);
    for (uint64_t i = 0, byte;
         i < STACK_WALKER_BLOCK_SIZE && remote_parse_value(digits + 2 * i, 1, false, &byte); i++)
        block[i] = (uint8_t)byte;
    map_put(&walker->code_blocks, start, (uintptr_t)block);
    return block;
}

/* From an ELF file, or else from the target, where the address is sure to be memory. */
static struct bytes fetch_code(void *context, uint64_t address)
{
    struct stack_walker *walker = context;
    struct given_address place = given_images_locate(walker->images, address);
    const struct image *image = place.image ? place.image : walker->image;

    if (image && image->elf)
        return image_code_at(image, address - given_images_bias(walker->images, image));

    size_t offset = address % STACK_WALKER_BLOCK_SIZE;
    bool is_memory = place.image || walker->may_read_any_code ||
                     (walker->machine == &unwind_thumb && address < CORTEX_M_DEVICES);
    const uint8_t *block = is_memory ? read_code_block(walker, address - offset) : NULL;
    return block ? bytes_over(block + offset, STACK_WALKER_BLOCK_SIZE - offset) : (struct bytes){0};
}

static bool read_named(struct stack_walker *walker, const char *names, uint64_t *value)
{
    const struct target_register *which = description_find(&walker->target->description, names);

    return which && !walker->error->code &&
           target_read_register(walker->target, which, value, walker->error);
}

static bool read_special(void *context, unsigned number, uint64_t *value)
{
    static const char *const links[] = {"", "ELR_EL1", "ELR_EL2", "ELR_EL3"};
    struct stack_walker *walker = context;
    uint64_t state;

    if (walker->machine != &unwind_aarch64)
        return read_named(walker, number == MODEL_EXCEPTION_PC ? "mepc" : "sepc", value);
    return read_named(walker, "cpsr", &state) && read_named(walker, links[state >> 2 & 3], value);
}

bool stack_walker_prepare(struct stack_walker *walker, struct error *error)
{
    const struct description *description = &walker->target->description;
    const struct unwind_machine *machine = machine_find(description, walker->image);
    if (!machine) {
        error_set(error, ERROR_UNSUPPORTED,
                  "sonde knows the stacks of x86, Arm, AArch64 and RISC-V only");
        return error_advise(error, "leave out --stacks");
    }

    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        const struct target_register *which = machine_register(description, machine, number);
        bool is_vital = number == machine->stack_pointer || number == machine->frame_pointer ||
                        (number && number == machine->link_register);

        if (which) {
            vector_push(&walker->needed, (struct needed_register){which, number});
        } else if (is_vital) {
            error_set(error, ERROR_MISMATCH, "%s is not for the processor at %s",
                      walker->image ? walker->image->path : "--stacks",
                      walker->target->remote.address);
            return error_advise(error, "pass the image that the target runs with --elf");
        }
    }

    walker->machine = machine;
    walker->process_stack = description_find(description, "psp sp_process");
    walker->unwinder.uses_only_frame_pointers = !walker->uses_tables;
    walker->prologues = (struct prologue_reader){{fetch_code, walker}, read_special};
    return true;
}

static bool leave_handler(struct stack_walker *walker, struct unwind_frame *frame)
{
    uint64_t *stack_pointer = &frame->registers[walker->machine->stack_pointer];

    if (exception_uses_process_stack(frame->link)) {
        walker->without_process_stack += !walker->process_stack;
        if (!walker->process_stack || walker->error->code ||
            !target_read_register(walker->target, walker->process_stack, stack_pointer,
                                  walker->error))
            return false;
        walker->stack_pointer = *stack_pointer;
    }
    return exception_unwind(frame);
}

static bool is_task_exit(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(task_exits); i++) {
        if (text_after(name, task_exits[i]))
            return true;
    }
    return false;
}

/* What the address that a frame has just returned to stands for. */
static enum frame_link judge_return(struct stack_walker *walker, struct unwind_frame *frame)
{
    bool is_thumb = walker->machine == &unwind_thumb;

    if (!frame->pc || (is_thumb && frame->link == CORTEX_M_RESET_LINK))
        return LINK_ROOT;
    if (is_thumb && exception_is_return(frame->link))
        return leave_handler(walker, frame) ? LINK_CALLER : LINK_LOST;
    if (!frame->is_return || !prologue_knows(walker->machine))
        return LINK_CALLER;

    /* An RTOS starts a task with some function's first instruction as its return address. */
    struct given_address place = given_images_locate(walker->images, frame->pc);
    bool starts_function = place.image && place.address == place.symbol->address;
    if (starts_function && is_task_exit(place.symbol->name))
        return LINK_ROOT;
    if (prologue_follows_call(&walker->prologues, walker->machine, frame->pc))
        return LINK_CALLER;
    return starts_function ? LINK_ROOT : LINK_LOST;
}

static bool read_prologue(struct stack_walker *walker, struct given_address place,
                          struct unwind_frame *frame)
{
    uint64_t start = 0;

    if (place.image)
        start = place.symbol->address + given_images_bias(walker->images, place.image);

    /* Only an address that a processor was stopped at is sure to be code. */
    walker->may_read_any_code = !frame->is_return;
    bool ok = prologue_step(&walker->prologues, start, place.image ? place.symbol->size : 0, frame);
    walker->may_read_any_code = false;
    return ok;
}

/* Makes the frame its caller's, or that of the code which it interrupted. */
static enum frame_link step_out(struct stack_walker *walker, struct given_address place,
                                struct unwind_frame *frame)
{
    bool has_tables =
        walker->uses_tables && unwind_find_link(&walker->unwinder, place.image, place.address,
                                                walker->machine) != UNWIND_LINK_UNKNOWN;

    /* Even with frame pointers, the innermost function may be a leaf, or have no frame yet. */
    bool reads_code = prologue_knows(walker->machine) && !has_tables &&
                      (walker->uses_tables || !frame->is_return);
    if (reads_code && read_prologue(walker, place, frame))
        return judge_return(walker, frame);

    /* A zero ends a chain only if it was found in one: an unused register may hold it too. */
    bool ends_chain = walker->is_in_chain && !frame->registers[walker->machine->frame_pointer];
    walker->is_in_chain = !walker->uses_tables;

    enum unwind_result result = unwind_step(&walker->unwinder, place.image, place.address, frame);
    if (result == UNWIND_CALLER)
        return judge_return(walker, frame);
    return result == UNWIND_OUTERMOST || ends_chain ? LINK_ROOT : LINK_LOST;
}

/* Nothing calls it, so whatever its registers hold is no return address. */
static bool is_entry(struct given_address place)
{
    GElf_Ehdr header;

    return place.image && place.image->elf && gelf_getehdr(place.image->elf, &header) &&
           (header.e_entry & ~UINT64_C(1)) == place.symbol->address;
}

/* Reading code takes an IT block to run whole, so a frame is moved past what will not run. */
static void pass_skipped(struct stack_walker *walker, struct unwind_frame *frame)
{
    uint64_t status = 0;

    if (walker->machine == &unwind_thumb)
        read_named(walker, "xpsr", &status);
    for (unsigned left = thumb_count_skipped((uint32_t)status); left; left--)
        frame->pc += thumb_is_wide(code_window_read(&walker->prologues.code, frame->pc, 2)) ? 4 : 2;
}

static void count_early_end(struct stack_walker *walker, struct given_address last, size_t count)
{
    walker->early++;
    walker->too_deep += count == STACK_WALKER_DEEPEST;
    walker->without_callers += count == 1 && last.image;
    if (last.image)
        map_add(&walker->early_by_function,
                last.symbol->address + given_images_bias(walker->images, last.image), 1);
}

size_t stack_walker_walk(struct stack_walker *walker, uint64_t addresses[STACK_WALKER_DEEPEST],
                         struct error *error)
{
    struct unwind_frame frame = {
        .machine = walker->machine, .pc = addresses[0], .read = read_stack, .context = walker};
    struct given_address place = given_images_locate(walker->images, frame.pc);
    bool has_root = false;
    size_t count = 1;

    vector_each(needed, &walker->needed) {
        if (!target_read_register(walker->target, needed->which, &frame.registers[needed->number],
                                  error) &&
            error->code)
            return count;
    }
    walker->stack_pointer = frame.registers[walker->machine->stack_pointer];
    walker->has_block = false;
    walker->is_in_chain = false;
    walker->error = error;
    pass_skipped(walker, &frame);

    while (count < STACK_WALKER_DEEPEST) {
        enum frame_link outcome = is_entry(place) ? LINK_ROOT : step_out(walker, place, &frame);
        has_root = has_root || outcome == LINK_ROOT ||
                   (place.image && thread_root_is_at(place.image, place.address));

        uint64_t address = frame.pc - frame.is_return;
        struct given_address next = given_images_locate(walker->images, address);
        if (outcome != LINK_CALLER || (!next.image && walker->images->given.count))
            break;
        place = next;
        addresses[count++] = address;
    }

    walker->whole += has_root;
    if (!has_root)
        count_early_end(walker, place, count);
    return count;
}

static void warn_of_early_ends(const struct stack_walker *walker, struct diagnostics *diagnostics)
{
    struct map_slot most = {0};

    map_each(slot, &walker->early_by_function) {
        if (slot->value > most.value)
            most = *slot;
    }

    struct given_address place =
        most.value ? given_images_locate(walker->images, most.key) : (struct given_address){0};
    AUTO_FREE char *name = place.image ? name_demangle(place.symbol->name) : NULL;
    diagnostics_warn(diagnostics, "stacks-end-early",
                     "{count} of {total} stacks end before their thread's root, most often in "
                     "{function} of {path}, so callers' totals are too low; {}",
                     walker->early, walker->early + walker->whole, name ? name : "unnamed code",
                     place.image ? place.image->path : "the target",
                     walker->too_deep * 2 > walker->early ? "they are deeper than sonde follows"
                     : walker->uses_tables
                         ? "build that code with -g, or give its assembly .cfi directives"
                         : "record with --stacks dwarf, or build with -fno-omit-frame-pointer");
}

void stack_walker_judge(const struct stack_walker *walker, struct catalog *catalog)
{
    struct diagnostics *diagnostics = diagnostics_of(catalog);
    uint64_t total = walker->whole + walker->early;

    if (walker->without_process_stack)
        diagnostics_warn(diagnostics, "no-process-stack",
                         "{count} of {total} stacks end at an exception handler: what it "
                         "interrupted is on the process stack, and the stub has no register psp",
                         walker->without_process_stack, total);

    /* With no names, a root cannot be told from any other end. */
    if (!total || !walker->images->given.count)
        return;

    metadata_set(metadata_of(catalog), METADATA_UNWOUND,
                 "{count} of {total} stacks reach their thread's root", walker->whole, total);
    if (walker->without_callers * SUSPICIOUS_PART > total)
        diagnostics_warn(diagnostics, "no-callers",
                         "{count} of {total} samples have no callers, as their code has no {}, so "
                         "callers' totals are too low",
                         walker->without_callers, total,
                         walker->uses_tables ? "unwinding tables" : "frame pointer");
    if (walker->early * NOTABLE_PART > total + walker->without_process_stack * NOTABLE_PART)
        warn_of_early_ends(walker, diagnostics);
}

void stack_walker_free(struct stack_walker *walker)
{
    unwinder_free(&walker->unwinder);
    prologue_reader_free(&walker->prologues);
    map_free_with_values(&walker->code_blocks);
    map_free(&walker->early_by_function);
    vector_free(&walker->needed);
}
