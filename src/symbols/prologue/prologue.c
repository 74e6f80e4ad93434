#include "symbols/prologue/prologue.h"

/* Unrolled cryptography runs to thousands. With no bounds, the code may come from a slow link. */
#define MOST_INSTRUCTIONS 100000
#define MOST_INSTRUCTIONS_UNBOUNDED 8000
#define MOST_WAITING_PATHS 1024

/* The caller's registers, in terms of the frame's own. */
struct code_rules {
    bool is_known;
    bool is_exception;
    struct term pc;
    struct term registers[UNWIND_REGISTERS];
};

struct code_path {
    uint64_t address;
    struct frame_model model;
};

/* Visits each instruction once. Code is taken to have one frame there, by whichever path. */
struct code_walk {
    struct code_window *code;
    uint64_t start;
    uint64_t size;
    bool is_from_start; /* it seeks `goal`; otherwise it seeks a return */
    uint64_t goal;

    VECTOR(struct code_path) branches;
    VECTOR(struct code_path) after_calls; /* these come last, as a call may not return */
    struct map visited;
    bool is_doubtful; /* some return shows that the function was not entered by a call at `start` */
    struct code_rules rules; /* at the goal */
    struct code_rules exit;  /* where the walk began, as a return shows them */
};

uint32_t code_window_read(struct code_window *code, uint64_t address, size_t size)
{
    uint32_t value = 0;

    for (size_t done = 0; done < size; done += 2, address += 2) {
        size_t left = bytes_left(&code->bytes);
        if (left < 2 || address - code->address > left - 2) {
            code->bytes = code->fetch(code->context, address);
            code->address = address;
        }

        struct bytes rest = code->bytes;
        bytes_take(&rest, address - code->address);
        value |= (uint32_t)bytes_fixed(&rest, 2) << 8 * done;
        code->failed |= rest.failed;
    }
    return value;
}

static effect_finder *finder_of(const struct unwind_machine *machine)
{
    if (machine == &unwind_riscv32 || machine == &unwind_riscv64)
        return effect_of_riscv;
    return machine == &unwind_thumb     ? effect_of_thumb
           : machine == &unwind_aarch64 ? effect_of_aarch64
                                        : NULL;
}

bool prologue_knows(const struct unwind_machine *machine)
{
    return finder_of(machine);
}

/* A register that still holds something from another's first value; `preferred` if that does. */
static bool find_holder(const struct frame_model *model, unsigned first, unsigned preferred,
                        unsigned *holder)
{
    *holder = preferred;
    for (unsigned number = UNWIND_REGISTERS;
         !term_is_from(model->registers[*holder], first) && number-- > 0;)
        *holder = number;
    return term_is_from(model->registers[*holder], first);
}

/* The model tells the frame in terms of its entry. The rules are the other way round. */
static struct code_rules invert(const struct frame_model *model, bool is_in_call)
{
    const struct unwind_machine *machine = model->machine;
    unsigned stack = machine->stack_pointer;
    unsigned link = machine->link_register;
    bool has_stack = term_is_from(model->registers[stack], stack);
    struct code_rules rules = {0};
    unsigned base;
    unsigned holder;

    if (!find_holder(model, stack, has_stack ? stack : machine->frame_pointer, &base))
        return rules;

    int64_t depth = model->registers[base].offset;
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        if (find_holder(model, number, number, &holder) && !(is_in_call && holder == link))
            rules.registers[number] =
                (struct term){TERM_REGISTER, (uint8_t)holder, -model->registers[holder].offset};
    }

    /* A register's first copy is the saved one. An interrupt may overwrite what was popped. */
    for (size_t i = model->slot_count; i-- > 0;) {
        const struct model_slot *slot = &model->slots[i];
        if (slot->value.kind == TERM_REGISTER && !slot->value.offset &&
            slot->value.base < UNWIND_REGISTERS && (!has_stack || slot->offset >= depth))
            rules.registers[slot->value.base] =
                (struct term){TERM_LOADED, (uint8_t)base, slot->offset - depth};
    }

    rules.registers[stack] = (struct term){TERM_REGISTER, (uint8_t)base, -depth};
    rules.pc = rules.registers[link];
    rules.is_known = rules.pc.kind != TERM_UNKNOWN;
    return rules;
}

static void take_exit(struct code_walk *walk, const struct frame_model *model, struct effect effect)
{
    const struct unwind_machine *machine = model->machine;
    struct term stack = model->registers[machine->stack_pointer];
    struct term to = effect.destination;
    bool is_exception = effect.kind == EFFECT_RESUME;
    bool is_from_stack = to.kind == TERM_LOADED &&
                         (to.base == machine->stack_pointer || to.base == machine->frame_pointer);
    bool is_return = is_from_stack || (term_is_from(to, machine->link_register) && !to.offset);

    walk->is_doubtful |=
        is_exception || (is_return && stack.offset && term_is_from(stack, machine->stack_pointer));
    if ((is_return || (is_exception && to.kind == TERM_REGISTER)) && stack.kind == TERM_REGISTER) {
        walk->exit = (struct code_rules){true, is_exception, to};
        memcpy(walk->exit.registers, model->registers, sizeof(walk->exit.registers));
    }
}

static bool is_over(const struct code_walk *walk)
{
    return (walk->exit.is_known && !walk->is_from_start) ||
           walk->visited.count >= (walk->size ? MOST_INSTRUCTIONS : MOST_INSTRUCTIONS_UNBOUNDED) ||
           walk->branches.count + walk->after_calls.count >= MOST_WAITING_PATHS;
}

static void follow(struct code_walk *walk, struct code_path *path)
{
    const struct unwind_machine *machine = path->model.machine;

    while (!is_over(walk) && !map_get(&walk->visited, path->address)) {
        uint64_t address = path->address;
        map_put(&walk->visited, address, true);

        /* A goal that is odd lies in a call, and the last instruction to start before it is that.
         */
        struct code_rules here = {0};
        bool may_be_goal = walk->is_from_start && walk->goal - address < sizeof(uint32_t);
        if (may_be_goal)
            here = invert(&path->model, walk->goal % 2);

        walk->code->failed = false;
        struct effect effect = finder_of(machine)(&path->model, walk->code, address);
        if (walk->code->failed)
            return;
        if (may_be_goal && walk->goal - address < effect.size)
            walk->rules = here;

        if (effect.kind == EFFECT_INDIRECT && effect.destination.kind == TERM_CONSTANT)
            effect = effect_to(EFFECT_JUMP, 0, effect.destination.offset & ~INT64_C(1));
        path->address = effect.kind == EFFECT_JUMP ? effect.target & machine->address_mask
                                                   : address + effect.size;

        if (effect.kind == EFFECT_BRANCH) {
            vector_push(&walk->branches, (struct code_path){effect.target, path->model});
        } else if (effect.kind == EFFECT_CALL) {
            /* A call that ends a function does not come back. */
            model_forget(&path->model, machine->link_register);
            if (path->address != walk->start + walk->size)
                vector_push(&walk->after_calls, *path);
            return;
        } else if (effect.kind >= EFFECT_INDIRECT) {
            take_exit(walk, &path->model, effect);
            return;
        }
    }
}

static void explore(struct code_walk *walk, struct code_path path)
{
    follow(walk, &path);
    while (!is_over(walk) && walk->branches.count + walk->after_calls.count) {
        path = walk->branches.count ? walk->branches.items[--walk->branches.count]
                                    : walk->after_calls.items[--walk->after_calls.count];
        follow(walk, &path);
    }
    vector_free(&walk->branches);
    vector_free(&walk->after_calls);
    map_free(&walk->visited);
}

static struct term rebase_term(struct term term, struct term stack_then, unsigned stack)
{
    if (term.kind == TERM_CONSTANT || term.base != stack || stack_then.kind != TERM_REGISTER)
        return (struct term){TERM_UNKNOWN};
    return (struct term){term.kind, stack_then.base, term.offset + stack_then.offset};
}

/* Rules that hold at a label inside a frame, moved to a place that `since` leads back from. */
static struct code_rules rebase(struct code_rules rules, struct code_rules since, unsigned stack)
{
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        rules.registers[number] =
            rebase_term(rules.registers[number], since.registers[stack], stack);
    rules.pc = rebase_term(rules.pc, since.registers[stack], stack);
    return rules;
}

static struct code_rules find_rules(struct code_window *code, uint64_t start, uint64_t size,
                                    const struct unwind_frame *frame)
{
    struct code_walk prologue = {code, start, size, true, frame->pc - frame->is_return};
    struct code_walk epilogue = {code, start, size};
    struct code_path path = {start};

    model_start(&path.model, frame->machine);
    if (size)
        explore(&prologue, path);
    if (prologue.rules.is_known && !prologue.is_doubtful)
        return prologue.rules;

    path.address = frame->pc;
    if (frame->is_return)
        model_forget(&path.model, frame->machine->link_register);
    if (frame->pc != start + size)
        explore(&epilogue, path);
    if (epilogue.exit.is_known || !prologue.exit.is_known)
        return epilogue.exit;
    return rebase(prologue.exit, prologue.rules, frame->machine->stack_pointer);
}

static bool evaluate(const struct prologue_reader *reader, struct term term,
                     const struct unwind_frame *frame, uint64_t *value)
{
    uint64_t base = 0;

    if (term.kind == TERM_UNKNOWN)
        return false;
    if (term.kind != TERM_CONSTANT && term.base < UNWIND_REGISTERS)
        base = frame->registers[term.base];
    else if (term.kind != TERM_CONSTANT &&
             !reader->read_special(reader->code.context, term.base, &base))
        return false;

    base += (uint64_t)term.offset;
    if (term.kind == TERM_LOADED)
        return frame->read(frame->context, base, value);
    *value = base;
    return true;
}

bool prologue_step(struct prologue_reader *reader, uint64_t start, uint64_t size,
                   struct unwind_frame *frame)
{
    uint64_t key = frame->pc - frame->is_return;
    struct code_rules *rules = map_get_pointer(&reader->rules, key);
    if (!rules) {
        rules = memory_new(struct code_rules);
        *rules = find_rules(&reader->code, start, size, frame);
        map_put(&reader->rules, key, (uintptr_t)rules);
    }

    struct unwind_frame caller = *frame;
    uint64_t pc;
    if (!rules->is_known || !evaluate(reader, rules->pc, frame, &pc))
        return false;

    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        uint64_t value;
        if (evaluate(reader, rules->registers[number], frame, &value))
            caller.registers[number] = value;
    }
    unwind_return_to(&caller, pc);
    caller.is_return = !rules->is_exception;

    unsigned stack = frame->machine->stack_pointer;
    if (caller.registers[stack] < frame->registers[stack] ||
        (caller.registers[stack] == frame->registers[stack] && caller.pc == frame->pc))
        return false;
    *frame = caller;
    return true;
}

bool prologue_follows_call(struct prologue_reader *reader, const struct unwind_machine *machine,
                           uint64_t address)
{
    struct frame_model model;

    for (size_t size = machine == &unwind_aarch64 ? 4 : 2; size <= 4; size += 2) {
        reader->code.failed = false;
        code_window_read(&reader->code, address - size, size);
        if (reader->code.failed)
            return true;

        model_start(&model, machine);
        struct effect effect = finder_of(machine)(&model, &reader->code, address - size);
        if (effect.kind == EFFECT_CALL && effect.size == size)
            return true;
    }
    return false;
}

void prologue_reader_free(struct prologue_reader *reader)
{
    map_free_with_values(&reader->rules);
}
