#include "decode/perf/stack.h"

#include "decode/perf/sideband_jit.h"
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

    reader->offsets[reader->count] = named->offset;
    reader->functions[reader->count++] = named->function;
    reader->has_root |= named->is_root;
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

/* A chain's parts, without their markers. */
struct chains {
    struct bytes kernel;
    struct bytes user;
    bool is_full; /* the kernel stopped for want of room */
};

static struct chains split_chain(const struct perf_event_attr *event, struct bytes chain)
{
    struct chains chains = {0};
    struct bytes *part = &chains.user;
    size_t count = 0;

    *part = (struct bytes){chain.next, chain.next};
    while (bytes_left(&chain)) {
        uint64_t word = perf_word(&chain);
        if (word < (uint64_t)PERF_CONTEXT_MAX) {
            count++;
            if (part)
                part->end = chain.next;
            continue;
        }

        part = word == (uint64_t)PERF_CONTEXT_KERNEL ? &chains.kernel
               : word == (uint64_t)PERF_CONTEXT_USER ? &chains.user
                                                     : NULL;
        if (part)
            *part = (struct bytes){chain.next, chain.next};
    }
    chains.is_full =
        count >= (event->sample_max_stack ? event->sample_max_stack : PERF_MAX_STACK_DEPTH);
    return chains;
}

/* With `has_first`, its first address is there already. Returns false if it goes astray. */
static bool add_chain(struct stack_reader *reader, const struct perf_event_attr *event,
                      const struct perf_sample *sample, struct bytes chain,
                      struct address_space *space, bool has_first)
{
    const struct stack_machine *machine = reader->machine;
    if (!bytes_left(&chain))
        return true;

    uint64_t pc = perf_word(&chain);
    if (!has_first && (!pc || !add_caller(reader, space, pc)))
        return false;

    if (machine && machine->link_register) {
        uint64_t link =
            link_register_of(machine, event, sample, space == &reader->sideband->kernel);
        struct bytes rest = chain;
        if (link)
            add_linked_caller(reader, space, pc, link, perf_word(&rest));
    }

    while (bytes_left(&chain)) {
        uint64_t address = perf_word(&chain);
        if (!address || !add_caller(reader, space, address - 1))
            return false;
    }
    return true;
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

/* The last frame that was unwound. */
struct last_frame {
    struct mapped_address place;
    uint64_t stack_pointer;
    uint64_t frame_pointer;
};

static const struct image *image_at(struct mapped_address place)
{
    return place.file ? place.file->image : NULL;
}

static enum unwind_result add_unwound(struct stack_reader *reader, struct unwind_frame *frame,
                                      struct address_space *user, bool has_first,
                                      struct last_frame *last)
{
    enum unwind_result result = UNWIND_CALLER;

    for (; result == UNWIND_CALLER; has_first = false) {
        uint64_t address = frame->pc - frame->is_return;
        if (!has_first && !add_caller(reader, user, address))
            return UNWIND_LOST;

        last->place = sideband_locate(reader->sideband, user, address);
        last->stack_pointer = frame->registers[frame->machine->stack_pointer];
        last->frame_pointer = frame->registers[frame->machine->frame_pointer];
        result = unwind_step(&reader->unwinder, image_at(last->place), last->place.address, frame);
        if (result == UNWIND_CALLER && !frame->is_return)
            reader->uninterrupted = MIN(reader->uninterrupted, reader->count);
    }
    return result == UNWIND_OUT_OF_STACK && !bytes_left(&frame->stack) ? UNWIND_LOST : result;
}

/*
 * The chain's return addresses beyond the last frame, or none if the kernel did not pass that
 * frame. Addresses recur in a recursion, so the kernel's walk is repeated in the copy.
 */
static struct bytes chain_beyond(struct bytes chain, const struct unwind_frame *frame,
                                 uint64_t record, const struct last_frame *last)
{
    perf_word(&chain);
    while (record >= frame->stack_address && record < last->stack_pointer && bytes_left(&chain)) {
        struct bytes stack = frame->stack;
        bytes_take(&stack, record - frame->stack_address);
        record = bytes_fixed(&stack, frame->machine->word_size);
        perf_word(&chain);
        if (stack.failed)
            return (struct bytes){0};
    }

    /* Go keeps frame pointers, but its tables do not restore them. */
    const struct image *image = image_at(last->place);
    bool is_passed = record == last->frame_pointer || (image && image->go.count);
    return last->place.file && is_passed ? chain : (struct bytes){0};
}

/* Adds callers for as long as frame pointers can be trusted. Returns whether it used them all. */
static bool join_chain(struct stack_reader *reader, struct bytes chain, struct address_space *user,
                       const struct unwind_machine *machine, struct mapped_address place)
{
    while (bytes_left(&chain)) {
        uint64_t address = perf_word(&chain) - 1;
        if (!unwind_keeps_frame_pointer(&reader->unwinder, image_at(place), place.address,
                                        machine) ||
            !add_caller(reader, user, address))
            return false;
        place = sideband_locate(reader->sideband, user, address);
    }
    return true;
}

static void mark_truncated(struct stack_reader *reader)
{
    reader->count = MIN(reader->count, STACK_DEEPEST - 1);
    reader->offsets[reader->count] = NO_OFFSET;
    reader->functions[reader->count++] =
        symbolizer_label(reader->sideband->symbolizer, STACK_TRUNCATED);
    reader->is_truncated = true;
}

static uint32_t last_module(const struct stack_reader *reader)
{
    return reader->sideband->catalog->functions.items[reader->functions[reader->count - 1]].module;
}

/* Whether the last frame would have been known for a root, had it been one. */
static bool can_tell_root(const struct stack_reader *reader, enum stack_end end)
{
    uint32_t module = last_module(reader);
    if (module == NO_MODULE)
        return true;

    const struct image *image = symbolizer_image(reader->sideband->symbolizer, module);
    const char *path = reader->sideband->catalog->modules.items[module].path;
    if (!image)
        return *path == '[' || sideband_jit_is_anonymous(path);

    /* A static program that was stripped has the C library's start-up code, under no name. */
    return image->symbols.count || end != STACK_END_NO_FRAME_POINTER || reader->count == 1;
}

static void end_stack(struct stack_reader *reader, enum stack_end end, bool is_marked)
{
    if (end != STACK_END_ROOT && reader->count == STACK_DEEPEST) {
        end = STACK_END_TOO_DEEP;
        is_marked = true;
    } else if (reader->has_root && !is_marked) {
        end = STACK_END_ROOT;
    }

    if (end == STACK_END_ROOT || is_marked || can_tell_root(reader, end))
        stack_ends_add(&reader->ends, end, last_module(reader));
    if (is_marked)
        mark_truncated(reader);
}

static void read_copy(struct stack_reader *reader, struct unwind_frame *frame,
                      const struct chains *chains, struct address_space *user, bool has_first)
{
    uint64_t first_record = frame->registers[frame->machine->frame_pointer];
    struct last_frame last = {0};
    enum unwind_result result = add_unwound(reader, frame, user, has_first, &last);
    if (result == UNWIND_OUTERMOST) {
        end_stack(reader, STACK_END_ROOT, false);
        return;
    }

    enum stack_end end = result == UNWIND_LOST ? STACK_END_NO_TABLES : STACK_END_OF_COPY;
    if (!reader->joins_chain) {
        end_stack(reader, end, end == STACK_END_OF_COPY || reader->marks_lost);
        return;
    }

    /* Following frame pointers out of the copy counts as being lost, so that goes on too. */
    size_t unwound = reader->count;
    struct bytes rest = chain_beyond(chains->user, frame, first_record, &last);
    bool is_used_up = join_chain(reader, rest, user, frame->machine, last.place);
    if (reader->count > unwound)
        end = is_used_up && chains->is_full ? STACK_END_OF_CHAIN : STACK_END_OF_COPY;
    end_stack(reader, end, end != STACK_END_NO_TABLES && !reader->has_root);
}

static void read_chain(struct stack_reader *reader, const struct perf_event_attr *event,
                       const struct perf_sample *sample, const struct chains *chains,
                       struct address_space *user, bool has_first)
{
    bool is_used_up = add_chain(reader, event, sample, chains->user, user, has_first);

    if (sample->chain_end == CHAIN_END_UNKNOWN)
        end_stack(reader,
                  is_used_up && chains->is_full ? STACK_END_OF_CHAIN : STACK_END_NO_FRAME_POINTER,
                  false);
    else if (sample->chain_end == CHAIN_END_LOST || !is_used_up)
        end_stack(reader, STACK_END_NO_TABLES, reader->marks_lost);
    else if (sample->chain_end == CHAIN_END_CUT)
        end_stack(reader, STACK_END_TOO_DEEP, true);
    else
        end_stack(reader, STACK_END_ROOT, false);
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
    reader->is_truncated = reader->has_root = false;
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
        reader->has_root = top->is_root;
    }

    const struct perf_event_attr *event = record->attributes;
    struct chains chains = split_chain(event, sample->chain);
    add_chain(reader, event, sample, chains.kernel, &sideband->kernel, space != user);

    struct unwind_frame frame;
    bool chain_has_user = bytes_left(&sample->chain) && !event->exclude_callchain_user;
    if (sample->register_abi && event->sample_type & PERF_SAMPLE_STACK_USER &&
        (reader->joins_chain || !chain_has_user) && reader->machine &&
        load_registers(reader->machine, event->sample_regs_user, sample, &frame))
        read_copy(reader, &frame, &chains, user, space == user);
    else if (bytes_left(&chains.user))
        read_chain(reader, event, sample, &chains, user, space == user);
    else if (reader->marks_lost)
        mark_truncated(reader);
}

void stack_drop_innermost(struct stack_reader *reader, size_t count)
{
    if (!count)
        return;

    reader->count -= count;
    memmove(reader->functions, reader->functions + count, reader->count * sizeof(uint32_t));
    memmove(reader->offsets, reader->offsets + count, reader->count * sizeof(uint32_t));
    reader->offset = reader->offsets[0];
}

void stack_add_inlined(struct stack_reader *reader)
{
    struct inlining *inlining = &reader->sideband->inlining;
    if (!inlining->catalog)
        return;

    uint32_t frames[STACK_DEEPEST];
    size_t count = reader->count;
    memcpy(frames, reader->functions, count * sizeof(*frames));
    reader->offsets[0] = reader->offset;
    reader->count = 0;

    for (size_t i = 0; i < count; i++) {
        struct inlined_chain chain = inlining_at(inlining, frames[i], reader->offsets[i]);
        if (reader->count + chain.count >= STACK_DEEPEST) {
            mark_truncated(reader);
            return;
        }

        if (!i && chain.count)
            reader->offset = inlining_address(inlining, frames[0], reader->offset);
        while (chain.count)
            reader->functions[reader->count++] = chain.functions[--chain.count];
        reader->functions[reader->count++] = frames[i];
    }
}

void stack_reader_free(struct stack_reader *reader)
{
    unwinder_free(&reader->unwinder);
    stack_ends_free(&reader->ends);
}
