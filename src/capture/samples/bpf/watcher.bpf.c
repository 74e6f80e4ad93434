/*
 * Runs in the kernel, at each sample, and at each switch and wake-up of the machine. It tells the
 * recorder of those that concern a followed thread, with their stacks, and keeps no state of them.
 */
#include "capture/samples/bpf/wait_object.h"

#define DEEPEST_CGROUP 32

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct watch_settings settings;
volatile struct watch_board board;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct code_list);
} lists SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} outputs SEC(".maps");

static __always_inline const struct code_list *list_of(struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;
    return leader->bpf_storage ? bpf_task_storage_get(&lists, leader, 0, 0) : NULL;
}

/* The helper for this knows only the current task. */
__noinline int is_within_target(uint64_t address)
{
    const struct cgroup *cgroup = (const struct cgroup *)address;

#pragma nounroll
    for (int depth = 0; cgroup && depth < DEEPEST_CGROUP; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

static __always_inline bool is_followed(struct task_struct *task)
{
    if (task->flags & PF_EXITING || !task->tgid || task->tgid == board.recorder)
        return false;
    if (settings.cgroup)
        return is_within_target((uint64_t)BPF_CORE_READ(WATCHED(task), cgroups, dfl_cgrp));
    return settings.follows_everyone || list_of(task);
}

/* In the recorder's namespace. */
static __always_inline uint32_t thread_id_of(struct task_struct *task)
{
    uint32_t level = board.namespace_level;
    return level ? number_at_level(BPF_CORE_READ(task, thread_pid), level) : WATCHED(task)->pid;
}

static __always_inline bool has_user_side(struct task_struct *task)
{
    return WATCHED(task)->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

static __always_inline struct workbench *begin(enum sighting_type type, uint32_t other)
{
    struct workbench *bench = bench_of(type);

    if (bench)
        bench->sighting = (struct bpf_sighting){.type = type, .other = other};
    return bench;
}

/* Notes whether the current thread is in a system call, and which. */
static __always_inline void note_call(struct workbench *bench, struct task_struct *task)
{
    const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
    int number = (int)CALL_NUMBER(registers);

    if (number >= 0 && task->tgid && !(task->flags & (PF_KTHREAD | PF_IO_WORKER))) {
        bench->sighting.flags |= SEEN_IN_CALL;
        bench->sighting.call = IS_IN_COMPAT_CALL(task) ? number | CALL_COMPAT : number;
    }
}

static __always_inline void load_registers(struct workbench *bench, struct task_struct *task)
{
    bpf_probe_read_kernel(bench->registers, sizeof(bench->registers),
                          (const void *)bpf_task_pt_regs(task));
}

static __always_inline void add_kernel_stack(struct workbench *bench, void *context)
{
    if (settings.has_no_stacks)
        return;

    long size = bpf_get_stack(context, bench->words + 1, (long)MOST_KERNEL_FRAMES * ROW_WORD, 0);
    bench->words[0] = CONTEXT_KERNEL;
    bench->sighting.chain_words = size > 0 ? 1 + size / ROW_WORD : 0;
}

/* Returns how many words the sighting has now. */
__noinline int add_user_stack(uint32_t type)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct workbench *bench = bench_of(type);
    if (!bench)
        return 0;

    struct bpf_sighting *sighting = &bench->sighting;
    uint32_t kernel_words = sighting->chain_words;
    if (settings.has_no_stacks || !has_user_side(task))
        return (int)kernel_words;

    const struct code_list *list = list_of(task);
    sighting->exec_id = WATCHED(task)->self_exec_id;
    bench->list = list && list->exec_id == sighting->exec_id ? *list : (struct code_list){0};
    sighting->version = bench->list.version;
    walk_stack(type);
    if (sighting->walk != WALK_NEEDS_COPY)
        return sighting->chain_words;

    if (type != SIGHTING_SAMPLE && board.copies_left <= 0) {
        __atomic_fetch_add(&board.refused_copies, 1, __ATOMIC_RELAXED);
        sighting->walk = WALK_CUT;
        return sighting->chain_words;
    }

    if (type != SIGHTING_SAMPLE)
        __atomic_fetch_add(&board.copies_left, -1, __ATOMIC_RELAXED);
    sighting->flags |= IS_32_BIT(bench->registers) ? SEEN_32_BIT : 0;
    sighting->chain_words = kernel_words;
    return (int)kernel_words + copy_stack(type);
}

static __always_inline int send(void *context, struct workbench *bench, uint64_t words)
{
    barrier_var(words);
    if (words <= sizeof(bench->words) / ROW_WORD)
        bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &bench->sighting,
                              sizeof(bench->sighting) + words * ROW_WORD);
    return 0;
}

/* A short program can end before the kernel has its tables, and so has only copies to go by. */
static __always_inline bool send_long_copy(void *context, const struct bpf_sighting *sighting)
{
    if (sighting->size <= STACK_COPY_SIZE - COPY_PIECE || board.long_bytes_left <= 0)
        return false;

    uint64_t size = (uint32_t)lengthen_copy();
    uint64_t words = sighting->chain_words + MOST_REGISTERS + (size + ROW_WORD - 1) / ROW_WORD;
    struct long_sighting *longer = own_long_sighting();

    barrier_var(words);
    if (!size || !longer || words > sizeof(longer->words) / ROW_WORD)
        return false;

    bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, longer,
                          sizeof(*sighting) + words * ROW_WORD);
    __atomic_fetch_add(&board.long_bytes_left, sighting->size - (int64_t)size, __ATOMIC_RELAXED);
    return true;
}

/* Returning 0 keeps perf from writing a sample of its own. */
SEC("perf_event")
int take_sample(struct sample_context *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct workbench *bench = begin(SIGHTING_SAMPLE, 0);
    if (!bench || !task->tgid)
        return 0;

    bench->sighting.value = context->period;
    bench->sighting.address = context->words[PC_WORD];
    bench->sighting.link = LINK_REGISTER(context->words);
    if (!IS_USER_MODE(context->words)) {
        bench->sighting.flags = SEEN_IN_KERNEL;
        add_kernel_stack(bench, context);
    }

    load_registers(bench, task);
    uint32_t words = add_user_stack(SIGHTING_SAMPLE);
    return send_long_copy(context, &bench->sighting) ? 0 : send(context, bench, words);
}

static __always_inline void tell_of_object(void *context, struct workbench *bench)
{
    struct bpf_sighting *sighting = &bench->sighting;
    uint64_t call = sighting->call;

    barrier_var(call);
    if (call >= CALL_NUMBERS || !settings.objects[call])
        return;

    find_wait_object(settings.objects[call]);
    if (sighting->size) {
        sighting->type = SIGHTING_FILE;
        send(context, bench, (sighting->size + ROW_WORD - 1) / ROW_WORD);
        sighting->type = SIGHTING_SWITCH;
        sighting->size = 0;
    }
}

SEC("tp_btf/sched_switch")
int switch_threads(uint64_t *arguments)
{
    struct task_struct *previous = (struct task_struct *)arguments[1];
    struct task_struct *next = (struct task_struct *)arguments[2];
    if (!board.is_watching)
        return 0;

    bool is_leaving = is_followed(previous);
    uint32_t other = is_followed(next) ? thread_id_of(next) : 0;
    struct workbench *bench = is_leaving || other ? begin(SIGHTING_SWITCH, other) : NULL;
    if (!bench)
        return 0;
    if (!is_leaving)
        return send(arguments, bench, 0);

    struct bpf_sighting *sighting = &bench->sighting;
    unsigned state = (bool)arguments[0] ? 0 : WATCHED(previous)->__state;
    sighting->flags = SEEN_FOLLOWED | (state ? SEEN_BLOCKING : 0) |
                      ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
                           ? SEEN_UNINTERRUPTIBLE
                           : 0);
    note_call(bench, previous);
    load_registers(bench, previous);

    /* The kernel's stack costs more than all the rest, and a call's name says as much. */
    if (state && sighting->flags & SEEN_IN_CALL)
        tell_of_object(arguments, bench);
    else if (state || !has_user_side(previous))
        add_kernel_stack(bench, arguments);
    return send(arguments, bench, (uint32_t)add_user_stack(SIGHTING_SWITCH));
}

/*
 * A handler runs on a stack of its own, unless it interrupted user code; and such a thread is in no
 * system call. The tracepoint's arguments tell which stack this is.
 */
static __always_inline bool is_in_interrupt(const uint64_t *arguments, struct task_struct *task,
                                            const struct bpf_sighting *sighting)
{
    uint64_t bottom = (uint64_t)BPF_CORE_READ(WATCHED(task), stack);
    uint64_t places[] = {(uint64_t)arguments, bpf_task_pt_regs(task)};

    /* The verifier allows no arithmetic on these two while it knows them for pointers. */
    bpf_probe_read_kernel(places, sizeof(places), places);
    return !task->tgid || places[0] < bottom || places[0] >= places[1] ||
           !(sighting->flags & SEEN_IN_CALL ||
             task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING));
}

/* Unlike sched_wakeup, this always runs on the waker's processor. */
SEC("tp_btf/sched_waking")
int wake_thread(uint64_t *arguments)
{
    struct task_struct *woken = (struct task_struct *)arguments[0];
    if (!board.is_watching || !is_followed(woken))
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct workbench *bench = begin(SIGHTING_WAKE, thread_id_of(woken));
    if (!bench)
        return 0;

    struct bpf_sighting *sighting = &bench->sighting;
    __builtin_memcpy(sighting->comm, task->comm, COMM_SIZE);
    note_call(bench, task);
    if (is_in_interrupt(arguments, task, sighting))
        sighting->flags |= SEEN_IN_INTERRUPT;
    if (sighting->flags & SEEN_IN_INTERRUPT || !(sighting->flags & SEEN_IN_CALL))
        add_kernel_stack(bench, arguments);

    /* A thread that is ending wakes whoever joins it. */
    if (!(sighting->flags & SEEN_IN_CALL) ||
        !(is_followed(task) || (task->flags & PF_EXITING && list_of(task))))
        return send(arguments, bench, sighting->chain_words);

    sighting->flags |= SEEN_FOLLOWED;
    load_registers(bench, task);
    return send(arguments, bench, (uint32_t)add_user_stack(SIGHTING_WAKE));
}

SEC("tp_btf/sys_enter")
int enter_call(uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct workbench *bench =
        board.is_watching && is_followed(task) ? begin(SIGHTING_CALL, 0) : NULL;
    if (!bench)
        return 0;

    load_registers(bench, task);
    return send(arguments, bench, (uint32_t)add_user_stack(SIGHTING_CALL));
}

/* A child has its parent's code. Each thread gets a list too, for one that execs becomes first. */
SEC("tp_btf/sched_process_fork")
int start_task(const uint64_t *arguments)
{
    const struct code_list *parent = list_of((struct task_struct *)arguments[0]);
    if (!parent)
        return 0;

    struct code_list *child = bpf_task_storage_get(&lists, (struct task_struct *)arguments[1], 0,
                                                   BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (child)
        *child = *parent;
    else
        __atomic_fetch_add(&board.lost_processes, 1, __ATOMIC_RELAXED);
    return 0;
}

/* The recorder runs this itself, once. */
SEC("raw_tp")
int find_namespace(void)
{
    struct task_struct *recorder = (struct task_struct *)bpf_get_current_task();

    board.recorder = BPF_CORE_READ(recorder, tgid);
    board.namespace_level = BPF_CORE_READ(recorder, thread_pid, level);
    return 0;
}
