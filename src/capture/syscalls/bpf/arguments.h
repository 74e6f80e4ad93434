/* Copies a system call's arguments. It is part of programs.bpf.c, and uses its maps. */
#ifndef CAPTURE_SYSCALLS_BPF_ARGUMENTS_H
#define CAPTURE_SYSCALLS_BPF_ARGUMENTS_H

#define LONGEST_ADDRESS 128

struct pt_regs___arguments {
    unsigned long di, si, dx, r10, r8, r9;
    unsigned long long regs[31];
} RELOCATED;

struct linux_binprm {
    const char *filename;
} RELOCATED;

enum look {
    LOOK_AT_ENTRY,
    LOOK_AT_EXIT,
    LOOK_AFTER_FAILURE, /* the call has filled nothing in */
};

static __always_inline void save_registers(struct task_state *state,
                                           const struct pt_regs___arguments *registers)
{
#if defined(HOST_x86_64)
    state->registers[0] = registers->di;
    state->registers[1] = registers->si;
    state->registers[2] = registers->dx;
    state->registers[3] = registers->r10;
    state->registers[4] = registers->r8;
    state->registers[5] = registers->r9;
#else
    bpf_core_read(state->registers, sizeof(state->registers), &registers->regs);
#endif
}

/* The mask is for the verifier. */
static __always_inline uint64_t register_at(const struct task_state *state, uint64_t index)
{
    barrier_var(index);
    index &= 7;
    return index < CALL_REGISTERS ? state->registers[index] : 0;
}

static __always_inline const volatile struct argument_plan *plan_of(const struct task_state *state)
{
    uint64_t index = state->call;

    barrier_var(index);
    return &settings.argument_plans[index & (CALL_NUMBERS - 1)];
}

static __always_inline int copy_address(struct copied_memory *copy, const void *address,
                                        uint64_t size)
{
    if (size > LONGEST_ADDRESS)
        size = LONGEST_ADDRESS;
    barrier_var(size);
    size &= 2 * LONGEST_ADDRESS - 1;
    return bpf_probe_read_user(copy->bytes, size, address) ? -1 : (int)size;
}

/* A page that has not been touched cannot be read until the call itself has faulted it in. */
static __always_inline void copy_memory(struct task_state *state, struct copied_memory *copy,
                                        const volatile struct copy_plan *plan, enum look look)
{
    const void *pointer = (const void *)register_at(state, plan->index);
    uint64_t next = register_at(state, plan->index + 1);
    uint8_t kind = plan->kind;
    uint32_t size = 0;

    copy->size = -1;
    if (!kind || !pointer)
        return;

    if (kind == COPY_STRING) {
        copy->size = bpf_probe_read_user_str(copy->bytes, sizeof(copy->bytes), pointer);
    } else if (kind == COPY_ADDRESS) {
        copy->size = copy_address(copy, pointer, (uint32_t)next);
    } else {
        bpf_probe_read_user(&size, sizeof(size), (const void *)next);
        if (look == LOOK_AT_ENTRY)
            state->peer_room = size;
        else if (look == LOOK_AT_EXIT)
            copy->size =
                copy_address(copy, pointer, size < state->peer_room ? size : state->peer_room);
    }
    if (copy->size < 0 && look == LOOK_AT_ENTRY)
        state->needs_second_look = true;
}

static __always_inline void name_arguments(struct arguments_record *record,
                                           const struct task_state *state)
{
    record->head = (struct record){
        .type = RECORD_ARGUMENTS,
        .ids = state->ids,
        .end = state->start,
        .start = state->start,
        .call = state->call,
    };
    __builtin_memcpy(record->registers, state->registers, sizeof(record->registers));
}

/* Returns the record, to be submitted; or null. */
static __always_inline struct arguments_record *fill_arguments(struct task_state *state,
                                                               enum look look)
{
    const volatile struct argument_plan *plan = plan_of(state);
    struct arguments_record *record;

    if (plan->copies[0].kind) {
        record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
        if (!record)
            return NULL;
        copy_memory(state, &record->copies[0], &plan->copies[0], look);
        copy_memory(state, &record->copies[1], &plan->copies[1], look);
    } else {
        record =
            bpf_ringbuf_reserve(&records, __builtin_offsetof(struct arguments_record, copies), 0);
        if (!record)
            return NULL;
    }

    name_arguments(record, state);
    return record;
}

/* Sets the call's start, after the copying, which is no part of the call. */
static __always_inline void begin_with_arguments(struct task_state *state, const void *registers)
{
    struct arguments_record *record = NULL;

    state->needs_second_look = false;
    state->peer_room = 0;
    if (state->call < CALL_NUMBERS && plan_of(state)->is_wanted) {
        save_registers(state, registers);
        if (state->ids.tid)
            record = fill_arguments(state, LOOK_AT_ENTRY);
        if (!record)
            state->needs_second_look = true;
    }

    state->start = bpf_ktime_get_ns();
    if (record) {
        record->head.start = record->head.end = state->start;
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    }
}

static __always_inline void look_again(struct task_state *state, long returned)
{
    struct arguments_record *record =
        fill_arguments(state, returned < 0 ? LOOK_AFTER_FAILURE : LOOK_AT_EXIT);

    if (record)
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* The kernel still has the path of an execve. That of an execveat is no longer the argument. */
static __always_inline void look_after_exec(struct task_state *state,
                                            const struct linux_binprm *program)
{
    struct arguments_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);

    state->needs_second_look = false;
    if (!record)
        return;

    struct copied_memory *copy = &record->copies[0];
    name_arguments(record, state);
    copy->size = -1;
    if (!plan_of(state)->copies[0].index)
        copy->size = bpf_probe_read_kernel_str(copy->bytes, sizeof(copy->bytes),
                                               BPF_CORE_READ(program, filename));
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

#endif
