#include "capture/samples/wait_stacks.h"

#include "symbols/jit_code.h"

#include <fnmatch.h>

enum kernel_role {
    ROLE_UNJUDGED,
    ROLE_USER,
    ROLE_KERNEL,
    ROLE_TRACING,
    ROLE_SOFT_INTERRUPT, /* its callers are of no account */
    ROLE_INTERRUPT,      /* likewise, and they had no hand in it */
    ROLE_SENDING,
};

static const struct {
    enum kernel_role role;
    const char *pattern;
} kernel_roles[] = {
    {ROLE_TRACING, "@(?(__)bpf_*|__traceiter_*)"},
    {ROLE_SOFT_INTERRUPT, "@(handle_softirqs|__do_softirq|__softirqentry_text_start)"},
    {ROLE_INTERRUPT, "@(asm_sysvec_*|asm_common_interrupt|?(__)irq_exit_rcu|el[01]_interrupt)"},
    {ROLE_SENDING, "__dev_queue_xmit"},
};

void wait_stacks_start(struct wait_stacks *stacks, const struct translator *translator)
{
    stacks->reader.sideband = translator->stacks.sideband;
    stacks->reader.machine = translator->stacks.machine;
}

void wait_stacks_free(struct wait_stacks *stacks)
{
    stack_reader_free(&stacks->reader);
    map_free(&stacks->calls);
    vector_free(&stacks->roles);
}

uint32_t wait_stacks_call(struct wait_stacks *stacks, uint32_t call)
{
    uint32_t known = (uint32_t)map_get(&stacks->calls, call);
    if (known)
        return known - 1;

    struct catalog *catalog = stacks->reader.sideband->catalog;
    if (!stacks->module)
        stacks->module = 1 + catalog_add_module(catalog, &(struct module){.path = SYSCALL_MODULE});

    AUTO_FREE char *name = syscall_name(call);
    uint32_t function = catalog_add_function(catalog, &(struct function){name, stacks->module - 1});
    map_put(&stacks->calls, call, 1 + (uint64_t)function);
    return function;
}

/* Code that the kernel made has no name, or a label, when no record has told of it. */
static enum kernel_role judge(const struct sideband *sideband, uint32_t id)
{
    const struct function *function = &sideband->catalog->functions.items[id];
    const char *module = catalog_module_name(sideband->catalog, id);
    if (!module)
        return function_is_truncation(function) ? ROLE_USER : ROLE_TRACING;
    if (*module != '[' || strcmp(module, "[vdso]") == 0 || strcmp(module, JIT_MODULE_PATH) == 0)
        return ROLE_USER;

    for (size_t i = 0; function->name && i < COUNT_OF(kernel_roles); i++) {
        if (fnmatch(kernel_roles[i].pattern, function->name, FNM_EXTMATCH) == 0)
            return kernel_roles[i].role;
    }
    return ROLE_KERNEL;
}

static enum kernel_role role_of(struct wait_stacks *stacks, uint32_t function)
{
    uint8_t *role = vector_reach(&stacks->roles, function);

    if (*role == ROLE_UNJUDGED)
        *role = (uint8_t)judge(stacks->reader.sideband, function);
    return *role;
}

/* A thread that is ending may be gone from the sideband, and must not be put back. */
void wait_stacks_add_sample(struct wait_stacks *stacks, const struct perf_record *record,
                            const struct perf_sample *sample, id_list *stack)
{
    struct stack_reader *reader = &stacks->reader;
    struct sideband *sideband = reader->sideband;
    struct address_space *space = map_get_pointer(&sideband->processes, sample->origin.pid);
    struct address_space nothing = {.version = UINT64_MAX};
    bool is_in_kernel = record->misc == PERF_RECORD_MISC_KERNEL;
    if (!space && !is_in_kernel)
        return;

    sideband->time = sample->origin.time;
    stack_read(reader, record, sample, space ? space : &nothing);
    if (stacks->probed && probed_stack_rewrite(stacks->probed, reader) != PLACE_PROGRAM) {
        vector_push(stack, symbolizer_label(sideband->symbolizer, "[probe]"));
        return;
    }

    size_t first = 0;
    while (is_in_kernel && first < reader->count &&
           role_of(stacks, reader->functions[first]) == ROLE_TRACING)
        first++;

    stack_drop_innermost(reader, first);
    stack_add_inlined(reader);
    vector_reserve(stack, reader->count);
    for (size_t i = 0; i < reader->count; i++)
        stack->items[stack->count++] = reader->functions[i];
}

void wait_stacks_add_seen(struct wait_stacks *stacks, struct watch *watch, const struct seen *seen,
                          id_list *stack)
{
    struct perf_record record;
    struct perf_sample sample;

    if (watch_make_sample(watch, seen, &record, &sample)) {
        /* It is past the instruction that called the kernel, which may end an inlined function. */
        if (seen->sighting.flags & SEEN_IN_CALL && record.misc == PERF_RECORD_MISC_USER)
            sample.address--;
        wait_stacks_add_sample(stacks, &record, &sample, stack);
    }
    watch_learn(watch, seen);
}

/* The index of the innermost frame with a role; the stack's size if there is none. */
static size_t find_role(struct wait_stacks *stacks, const id_list *stack, enum kernel_role role)
{
    size_t index = 0;

    while (index < stack->count && role_of(stacks, stack->items[index]) != role)
        index++;
    return index;
}

bool wait_stacks_of_waker(struct wait_stacks *stacks, struct watch *watch, const struct seen *seen,
                          id_list *stack)
{
    unsigned flags = seen->sighting.flags;

    stack->count = 0;
    wait_stacks_add_seen(stacks, watch, seen, stack);
    if (flags & SEEN_IN_INTERRUPT) {
        size_t user = find_role(stacks, stack, ROLE_USER);
        size_t entry = find_role(stacks, stack, ROLE_INTERRUPT);

        if (!(flags & SEEN_IN_CALL) || find_role(stacks, stack, ROLE_SENDING) >= entry) {
            stack->count = MIN(MIN(user, entry), find_role(stacks, stack, ROLE_SOFT_INTERRUPT));
            return false;
        }
        vector_drop_leading(stack, user);
    }
    if (flags & SEEN_IN_CALL)
        vector_insert(stack, 0, wait_stacks_call(stacks, seen->sighting.call));
    return true;
}
