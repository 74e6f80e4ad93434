#include "symbols/prologue/model.h"

void model_start(struct frame_model *model, const struct unwind_machine *machine)
{
    *model = (struct frame_model){machine};
    for (unsigned number = 0; number < MODEL_REGISTERS; number++)
        model->registers[number] = (struct term){TERM_REGISTER, (uint8_t)number, 0};
}

struct term term_plus(struct term term, int64_t amount)
{
    if (term.kind == TERM_LOADED && amount)
        return (struct term){TERM_UNKNOWN};

    /* No frame is this large, and within the bound no sum overflows. */
    term.offset += amount;
    return term.offset == (int32_t)term.offset ? term : (struct term){TERM_UNKNOWN};
}

struct term term_sum(struct term left, struct term right, bool subtracts)
{
    if (right.kind == TERM_CONSTANT)
        return term_plus(left, subtracts ? -right.offset : right.offset);
    if (left.kind == TERM_CONSTANT && !subtracts)
        return term_plus(right, left.offset);
    return (struct term){TERM_UNKNOWN};
}

static size_t find_slot(const struct frame_model *model, int64_t offset)
{
    size_t index = 0;

    while (index < model->slot_count && model->slots[index].offset != offset)
        index++;
    return index;
}

void model_store(struct frame_model *model, struct term address, struct term value)
{
    if (!term_is_from(address, model->machine->stack_pointer))
        return;

    /* Saved registers come first, so a function's own data does not crowd them out. */
    size_t index = find_slot(model, address.offset);
    if (index < MODEL_SLOTS) {
        model->slots[index] = (struct model_slot){address.offset, value};
        model->slot_count = MAX(model->slot_count, index + 1);
    }
}

struct term model_load(const struct frame_model *model, struct term address)
{
    if (address.kind != TERM_REGISTER)
        return (struct term){TERM_UNKNOWN};

    size_t index = find_slot(model, address.offset);
    if (address.base == model->machine->stack_pointer && index < model->slot_count)
        return model->slots[index].value;
    return (struct term){TERM_LOADED, address.base, address.offset};
}
