#include "instrument/patch/trampolines.h"

#include "agent/layout.h"
#include "instrument/patch/values.h"

struct function_writer {
    struct trampolines *all;
    const struct patch_plan *plan;
    const struct planned_function *function;
    uint64_t after_entry; /* where a loop to the entry goes */
};

static void put_entry(struct function_writer *writer)
{
    const struct planned_function *function = writer->function;
    struct trampolines *all = writer->all;

    if (function->tap)
        all->map->machine->put_hook(&all->assembly, all->tap_slot, function->tap);
    patch_values_put_arguments(all->map->machine, &all->assembly, all->tap_slot,
                               function->signature);
    if (function->code)
        all->map->machine->put_hook(&all->assembly, all->event_slot, function->code);
    writer->after_entry = assembly_here(&all->assembly);
}

static void put_exit(const struct function_writer *writer)
{
    const struct planned_function *function = writer->function;
    struct trampolines *all = writer->all;

    if (function->code)
        all->map->machine->put_hook(&all->assembly, all->event_slot,
                                    SONDE_LEAVE_WORD(function->code));
}

static void put_site(const struct function_writer *writer, const struct patch_site *site,
                     const uint8_t *code)
{
    const struct patch_machine *machine = writer->all->map->machine;
    const struct operation *operation = &site->operation;
    struct assembly *assembly = &writer->all->assembly;
    uint64_t target =
        site->flags & SITE_LOOP ? writer->after_entry : writer->all->bias + operation->target;
    size_t guard = assembly->code.count;

    if (operation->flow == GOES_EITHER_WAY)
        machine->put_guard(assembly, operation, code);
    if (site->flags & SITE_EXIT && operation->flow == GOES_BACK)
        patch_values_put_result(machine, assembly, writer->all->tap_slot,
                                writer->function->signature);
    if (site->flags & SITE_EXIT)
        put_exit(writer);

    if (operation->flow == GOES_EITHER_WAY || operation->flow == GOES_TO_TARGET)
        machine->put_jump(assembly, target);
    else
        machine->put_moved(assembly, operation, code, target);
    if (operation->flow == GOES_EITHER_WAY)
        machine->end_guard(assembly, guard);
    if (site->flags & SITE_BEFORE_EXIT)
        put_exit(writer);
}

/* With a size, it is a call. */
static void add_patch(struct trampolines *all, uint32_t address, uint64_t target,
                      uint64_t trampoline, size_t size)
{
    const struct patch_machine *machine = all->map->machine;
    struct assembly jump = {.start = all->bias + address};
    struct code_patch patch = {jump.start, trampoline};

    if (size)
        machine->put_call(&jump, target, size);
    else
        (target == trampoline ? machine->put_jump : machine->put_short_jump)(&jump, target);
    patch.size = (uint8_t)jump.code.count;
    memcpy(patch.before, image_code_at(all->map->image, address).next, patch.size);
    memcpy(patch.after, jump.code.items, patch.size);
    vector_push(&all->patches, patch);

    all->assembly.is_out_of_reach |= jump.is_out_of_reach;
    vector_free(&jump.code);
}

/* The hooks are to find the stack pointer as it was at the entry. The red zone covers the rest. */
static void put_first_call(struct function_writer *writer, const struct patch_site *site)
{
    const struct operation *call = &site->operation;
    int depth = site->flags & SITE_AFTER_PUSH ? 2 * ROW_WORD : ROW_WORD;
    struct trampolines *all = writer->all;
    const struct patch_machine *machine = all->map->machine;
    uint64_t trampoline = assembly_here(&all->assembly);

    machine->put_stack_step(&all->assembly, depth);
    put_entry(writer);
    machine->put_stack_step(&all->assembly, -depth);
    machine->put_moved(&all->assembly, call, NULL, all->bias + call->target);
    add_patch(all, call->address, trampoline, trampoline, call->size);
}

static void put_window(struct function_writer *writer, const struct patch_window *window)
{
    struct trampolines *all = writer->all;
    const struct patch_site *sites = &writer->plan->sites.items[window->first];
    const struct operation *last = &sites[window->count - 1].operation;
    uint32_t start = sites->operation.address;
    const uint8_t *code = image_code_at(all->map->image, start).next;
    uint64_t trampoline = assembly_here(&all->assembly);

    if (last->flow == GOES_TO_CALLEE) {
        put_first_call(writer, sites);
        return;
    }

    if (sites->flags & SITE_ENTRY)
        put_entry(writer);
    for (const struct patch_site *site = sites; site < sites + window->count; site++) {
        if (site != sites)
            vector_push(&all->detours, (struct detour){all->bias + site->operation.address,
                                                       assembly_here(&all->assembly)});
        put_site(writer, site, code + (site->operation.address - start));
    }
    if (operation_falls_through(last))
        all->map->machine->put_jump(&all->assembly, all->bias + last->address + last->size);

    add_patch(all, start, window->island ? all->bias + window->island : trampoline, trampoline, 0);
    if (window->island) {
        add_patch(all, window->island, trampoline, trampoline, 0);
        vector_last(&all->patches)->is_island = true;
    }
}

void trampolines_add(struct trampolines *trampolines, const struct patch_plan *plan,
                     const struct planned_function *function)
{
    struct function_writer writer = {trampolines, plan, function};

    for (uint32_t i = 0; i < function->window_count; i++)
        put_window(&writer, &plan->windows.items[function->first_window + i]);
}

void trampolines_free(struct trampolines *trampolines)
{
    vector_free(&trampolines->assembly.code);
    vector_free(&trampolines->patches);
    vector_free(&trampolines->detours);
}
