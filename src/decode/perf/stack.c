#include "decode/perf/stack.h"

#include "model/event.h"

#include <sys/utsname.h>

#define NONE UINT8_MAX

/* From perf's numbers (arch/ARCH/include/uapi/asm/perf_regs.h) to DWARF's. */
struct register_set {
    const struct unwind_machine *unwind;
    uint8_t numbers[UNWIND_REGISTERS];
    size_t count;
};

static const struct register_set x86_64_registers = {
    &unwind_x86_64,
    {0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
     NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15},
    24,
};

static const struct register_set i386_registers = {&unwind_i386, {0, 3, 1, 2, 6, 7, 5, 4, 8}, 9};

static const struct register_set aarch64_registers = {
    &unwind_aarch64,
    {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
     16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
    32,
};

static const struct stack_machine machines[] = {
    {"x86_64", 0xff01ff, 8, &x86_64_registers, &i386_registers},
    {"i686", 0x1ff, 8, NULL, &i386_registers},
    {"aarch64", 0x1ffffffff, 32, &aarch64_registers, NULL, UINT64_C(1) << 30},
};

const struct stack_machine *stack_find_machine(const char *name)
{
    struct utsname system;

    if (!name && uname(&system) == 0)
        name = system.machine;
    for (size_t i = 0; name && i < COUNT_OF(machines); i++) {
        if (strcmp(machines[i].name, name) == 0)
            return &machines[i];
    }
    return NULL;
}

/* Code without frame pointers puts any number in a chain. Returns false for one that is no code. */
static inline bool add_caller(struct stack_reader *reader, struct address_space *space,
                              uint64_t address)
{
    const struct named_address *named = sideband_name(reader->sideband, space, address);
    if (!named->is_mapped || reader->count == STACK_DEEPEST)
        return false;

    reader->functions[reader->count++] = named->function;
    return true;
}

/* 0 if the sample does not hold it. */
static uint64_t link_register_of(const struct stack_machine *machine,
                                 const struct perf_event_attr *event,
                                 const struct perf_sample *sample, bool is_kernel)
{
    uint64_t present = is_kernel ? event->sample_regs_intr : event->sample_regs_user;
    struct bytes values = is_kernel ? sample->interrupted_registers : sample->registers;
    if (!(present & machine->link_register) ||
        (!is_kernel && sample->register_abi != PERF_SAMPLE_REGS_ABI_64))
        return 0;

    for (present &= machine->link_register - 1; present; present &= present - 1)
        perf_word(&values);
    return perf_word(&values);
}

static bool is_named(const struct stack_reader *reader, uint32_t function)
{
    return reader->sideband->catalog->functions.items[function].name;
}

/*
 * A function with no frame record, as a leaf is, keeps its caller only in the link register, and
 * the chain skips that caller. Unwinding tables say so outright. With none, as in the kernel, the
 * register has to tell: in a function that has a record, it is the chain's next address, or was
 * left by the function's own last call, or holds data.
 */
static void add_linked_caller(struct stack_reader *reader, struct address_space *space, uint64_t pc,
                              uint64_t link, uint64_t next)
{
    struct mapped_address place = sideband_locate(reader->sideband, space, pc);
    uint64_t caller = unwind_strip_signature(link, pc);
    enum unwind_link found = unwind_find_link(
        &reader->unwinder, place.file ? place.file->image : NULL, place.address, &unwind_aarch64);

    if (found == UNWIND_LINK_UNKNOWN && caller != next) {
        uint32_t callee = reader->functions[reader->count - 1];
        uint32_t function = sideband_name(reader->sideband, space, caller - 1)->function;
        if (function != callee && is_named(reader, function) && is_named(reader, callee))
            found = UNWIND_LINK_IN_REGISTER;
    }
    if (found == UNWIND_LINK_IN_REGISTER)
        add_caller(reader, space, caller - 1);
}

/* The chain starts with the sampled address, which is there already. */
static void add_chain(struct stack_reader *reader, const struct perf_event_attr *event,
                      const struct perf_sample *sample, struct address_space *user,
                      const struct address_space *sampled)
{
    const struct stack_machine *machine = reader->machine;
    struct address_space *kernel = &reader->sideband->kernel;
    struct address_space *space = user;
    bool is_return = false;

    for (struct bytes chain = sample->chain; bytes_left(&chain);) {
        uint64_t address = perf_word(&chain);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            space = address == (uint64_t)PERF_CONTEXT_KERNEL ? kernel
                    : address == (uint64_t)PERF_CONTEXT_USER ? user
                                                             : NULL;
            is_return = false;
            continue;
        }

        if (space && space != sampled &&
            (!address || !add_caller(reader, space, address - is_return)))
            space = NULL;

        if (!is_return && space && machine && machine->link_register) {
            uint64_t link = link_register_of(machine, event, sample, space == kernel);
            struct bytes rest = chain;
            if (link)
                add_linked_caller(reader, space, address, link, perf_word(&rest));
        }
        sampled = NULL;
        is_return = true;
    }
}

static bool load_registers(const struct stack_machine *machine, uint64_t present,
                           const struct perf_sample *sample, struct unwind_frame *frame)
{
    const struct register_set *set =
        sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? machine->wide : machine->narrow;
    struct bytes values = sample->registers;
    if (!set)
        return false;

    *frame = (struct unwind_frame){.machine = set->unwind, .stack = sample->stack};
    for (; present; present &= present - 1) {
        unsigned number = (unsigned)__builtin_ctzll(present);
        uint64_t value = perf_word(&values);
        if (number == machine->pc)
            frame->pc = value;
        if (number < set->count && set->numbers[number] != NONE)
            frame->registers[set->numbers[number]] = value;
    }
    frame->stack_address = frame->registers[set->unwind->stack_pointer];
    return frame->pc;
}

static enum unwind_result add_unwound(struct stack_reader *reader, struct unwind_frame *frame,
                                      struct address_space *user, bool has_first)
{
    enum unwind_result result = UNWIND_CALLER;

    for (; result == UNWIND_CALLER; has_first = false) {
        uint64_t address = frame->pc - frame->is_return;
        if (!has_first && !add_caller(reader, user, address))
            return UNWIND_LOST;

        struct mapped_address place = sideband_locate(reader->sideband, user, address);
        result = unwind_step(&reader->unwinder, place.file ? place.file->image : NULL,
                             place.address, frame);
        if (result == UNWIND_CALLER && !frame->is_return)
            reader->uninterrupted = MIN(reader->uninterrupted, reader->count);
    }
    return result == UNWIND_OUT_OF_STACK && !bytes_left(&frame->stack) ? UNWIND_LOST : result;
}

static void mark_truncated(struct stack_reader *reader)
{
    reader->count = MIN(reader->count, STACK_DEEPEST - 1);
    reader->functions[reader->count++] =
        symbolizer_label(reader->sideband->symbolizer, STACK_TRUNCATED);
    reader->is_truncated = true;
    reader->truncated++;
}

static void set_label(struct stack_reader *reader, const char *label)
{
    reader->functions[0] = symbolizer_label(reader->sideband->symbolizer, label);
    reader->offset = NO_OFFSET;
}

void stack_read(struct stack_reader *reader, const struct perf_record *record,
                const struct perf_sample *sample, struct address_space *user)
{
    struct sideband *sideband = reader->sideband;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

    reader->count = 1;
    reader->uninterrupted = STACK_DEEPEST;
    reader->is_truncated = false;
    if (mode > PERF_RECORD_MISC_USER) {
        set_label(reader, mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]");
        return;
    }

    struct address_space *space = mode == PERF_RECORD_MISC_KERNEL ? &sideband->kernel : user;
    if (space != user && reader->hides_kernel) {
        set_label(reader, "[kernel]");
    } else {
        const struct named_address *top = sideband_name(sideband, space, sample->address);
        reader->functions[0] = top->function;
        reader->offset = top->offset;
    }

    const struct perf_event_attr *event = record->attributes;
    add_chain(reader, event, sample, user, space);

    struct unwind_frame frame;
    enum unwind_result result = UNWIND_LOST;
    bool chain_has_user = bytes_left(&sample->chain) && !event->exclude_callchain_user;
    if (sample->register_abi && event->sample_type & PERF_SAMPLE_STACK_USER && !chain_has_user &&
        reader->machine && load_registers(reader->machine, event->sample_regs_user, sample, &frame))
        result = add_unwound(reader, &frame, user, space == user);
    if (result == UNWIND_OUT_OF_STACK || (result == UNWIND_LOST && reader->marks_lost))
        mark_truncated(reader);
}
