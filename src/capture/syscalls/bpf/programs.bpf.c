/* Runs in the kernel, on every system call of the machine. A task is traced if it has a state. */
#include "capture/bpf/kernel.h"
#include "capture/syscalls/bpf/layout.h"

#define MOST_ANCESTORS 256
#define MOST_PROBES 32
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct tracer_settings settings;
volatile struct tracer_board board;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} states SEC(".maps");

/*
 * Two hash tables, end to end: the recorder empties one while the other fills. A lookup in an array
 * is inlined, where the kernel's hash map would cost as much as both clock readings. The CPU is
 * part of the key, so memory goes only to the CPUs that make a call.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, uint32_t);
    __type(value, struct latency_cell);
} cells SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} cgroups SEC(".maps");

#include "capture/syscalls/bpf/arguments.h"

/* Before Linux 5.18, the JIT for AArch64 has no atomic but an addition that returns nothing. */
static __always_inline void increment(volatile uint64_t *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static __always_inline struct task_state *state_of(struct task_struct *task)
{
    return task->bpf_storage ? bpf_task_storage_get(&states, task, 0, 0) : NULL;
}

/* The address of the task's PID namespace at the recorder's level; or 0. */
static __always_inline uint64_t namespace_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    uint32_t level = board.namespace_level;
    const struct upid *number = upid_at_level(pid, level);

    return level <= BPF_CORE_READ(pid, level) ? (uint64_t)BPF_CORE_READ(number, ns) : 0;
}

static __always_inline uint32_t process_of(struct task_struct *task)
{
    return number_at_level(BPF_CORE_READ(task, group_leader, thread_pid), board.namespace_level);
}

/* The recorder polls: waking it would cost the traced task more than all the rest. */
static __always_inline void tell(const struct task_state *state, enum record_type type,
                                 const char *name)
{
    if (!settings.tells_of_tasks)
        return;

    struct record record = {.type = type, .ids = state->ids, .end = bpf_ktime_get_ns()};
    bpf_probe_read_kernel_str(record.name, sizeof(record.name), name);
    bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_NO_WAKEUP);
}

static __always_inline void identify(struct task_struct *task, struct task_state *state)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);

    state->ids.pid = process_of(task);
    state->ids.tid = number_at_level(pid, board.namespace_level);
    state->ids.own_tid = number_at_level(pid, task->thread_pid->level);
    tell(state, RECORD_NAME, task->comm);
}

static __always_inline bool mark(struct task_struct *task, enum task_stage stage)
{
    struct task_state *state =
        bpf_task_storage_get(&states, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        increment(&board.losses.tasks);
        return false;
    }

    state->stage = stage;
    identify(task, state);
    return true;
}

static __always_inline void lose_call(struct task_state *state)
{
    increment(&board.losses.calls);
    if (!state->has_lost_calls)
        increment(&board.losses.gaps);
    state->has_lost_calls = true;
}

/* A CPU reads its own addition, so at most one reads 1. If none does, the cell stays unused. */
static __always_inline bool claim_cell(struct latency_cell *cell)
{
    increment(&cell->claims);
    return *(volatile uint64_t *)&cell->claims == 1;
}

/*
 * Double hashing. A new cell is taken only while fewer than `limit` are in use. The key's second
 * word has the CPU in it, so no other CPU looks at the rest.
 */
static __always_inline struct latency_cell *find_cell(union cell_key key, uint32_t limit)
{
    uint32_t generation = board.generation & 1;
    uint64_t hash = (key.words[0] * GOLDEN_RATIO ^ key.words[1]) * GOLDEN_RATIO;
    hash = (hash ^ hash >> 32) * GOLDEN_RATIO;
    uint32_t stride = (uint32_t)(hash >> 16) | 1;

#pragma nounroll
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t slot = ((uint32_t)(hash >> 40) + probe * stride) & (settings.table_size - 1);
        uint32_t index = generation * settings.table_size + slot;
        struct latency_cell *cell = bpf_map_lookup_elem(&cells, &index);
        if (!cell || (cell->key.words[1] == key.words[1] && cell->key.words[0] == key.words[0]))
            return cell;
        if (cell->key.words[1] || cell->claims)
            continue;

        if (board.used_cells[generation] >= limit)
            break;

        increment(&board.used_cells[generation]);
        if (claim_cell(cell)) {
            cell->key = key;
            cell->min = UINT64_MAX;
            return cell;
        }
    }
    return NULL;
}

/* In 128 bits, which is enough for as long as the plain sum fits in 64. */
static __always_inline void add_square(struct latency_cell *cell, uint64_t value)
{
    uint64_t high = value >> 32;
    uint64_t low = (uint32_t)value;
    uint64_t square_low = value * value;
    uint64_t square_high = high * high + ((high * low + (low * low >> 33)) >> 31);

    cell->squares_low += square_low;
    cell->squares_high += square_high + (cell->squares_low < square_low);
}

/*
 * A global function, so the verifier walks it once. Inlined, it is walked for each path that leads
 * to it, which is too many for Linux 6.12. The arguments must be scalars.
 */
__noinline int add_to_cell(uint64_t first_word, uint64_t second_word, uint32_t bucket,
                           uint64_t duration)
{
    union cell_key key = {.words = {first_word, second_word}};

    /* Half of the table is kept back, so that a crowd loses its names and not its calls. */
    struct latency_cell *cell = find_cell(key, settings.table_size / 2);
    if (!cell) {
        key.owner = OWNER_OTHERS;
        cell = find_cell(key, settings.table_size);
    }
    if (!cell)
        return false;

    cell->counts[bucket % CELL_BUCKETS]++;
    cell->sum += duration;
    add_square(cell, duration);
    if (duration < cell->min)
        cell->min = duration;
    if (duration > cell->max)
        cell->max = duration;
    return true;
}

static __always_inline bool add_to_totals(const struct task_state *state, enum outcome outcome,
                                          uint32_t error, uint64_t duration)
{
    uint32_t bucket = bucket_of(duration);
    union cell_key key = {
        .owner = settings.is_per_thread ? state->ids.tid : state->ids.pid,
        .call = state->call,
        .outcome = outcome,
        .error = error,
        .band = bucket / CELL_BUCKETS,
        .cpu = bpf_get_smp_processor_id() + 1,
    };

    return add_to_cell(key.words[0], key.words[1], bucket, duration);
}

static __always_inline bool send_call(const struct task_state *state, enum record_type type,
                                      enum outcome outcome, uint32_t error, long returned,
                                      uint64_t end)
{
    struct record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
    if (!record)
        return false;

    *record = (struct record){
        .type = type,
        .outcome = outcome,
        .error = error,
        .follows_gap = state->has_lost_calls,
        .ids = state->ids,
        .end = end,
        .start = state->start,
        .returned = error ? 0 : returned,
        .call = state->call,
    };
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return true;
}

static __always_inline void count_call(struct task_state *state, enum outcome outcome,
                                       long returned, uint64_t end)
{
    if (state->call & CALL_COMPAT)
        returned = (int)returned < 0 && (int)returned >= -MAX_ERRNO ? (int)returned : returned;
    uint32_t error = returned < 0 && returned >= -MAX_ERRNO ? -returned : 0;

    /* This clock may step back by a nanosecond or so while the kernel adjusts it. */
    if (end < state->start)
        end = state->start;

    if (settings.keeps_events ? send_call(state, RECORD_CALL, outcome, error, returned, end)
                              : add_to_totals(state, outcome, error, end - state->start))
        state->has_lost_calls = false;
    else
        lose_call(state);
}

static __always_inline bool is_current_in_scope(void)
{
    return settings.scope != SCOPE_CGROUP || bpf_current_task_under_cgroup(&cgroups, 0) == 1;
}

/* The recorder's calls would feed themselves, and a task outside its namespace has no id there. */
static __always_inline struct task_state *admit_current(struct task_struct *task)
{
    if (!board.is_scope_open || task->tgid == board.recorder || !is_current_in_scope() ||
        namespace_of(task) != board.pid_namespace)
        return NULL;
    return mark(task, TASK_COUNTED) ? state_of(task) : NULL;
}

/* Notes which call it is, and returns whether it is to be counted. */
static __always_inline bool choose_call(struct task_struct *task, struct task_state *state,
                                        uint32_t number)
{
    bool is_compat = IS_IN_COMPAT_CALL(task);

    state->call = is_compat ? number | CALL_COMPAT : number & ~CALL_COMPAT;
    if (state->stage == TASK_CALIBRATING)
        return number == CALL_OF_NOTHING;
    if (board.is_paused || state->stage == TASK_WAITING || !is_current_in_scope())
        return false;
    if (!settings.is_selective)
        return true;

    /* The mask is for the verifier, which loses track of the comparison. */
    uint64_t index = number;
    barrier_var(index);
    index &= CALL_NUMBERS - 1;
    return number < CALL_NUMBERS &&
           (is_compat ? settings.is_wanted[1][index] : settings.is_wanted[0][index]);
}

SEC("tp_btf/sys_enter")
int enter_call(const uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = state_of(task);
    if (!state && settings.scope != SCOPE_MARKED)
        state = admit_current(task);
    if (!state)
        return 0;

    if (choose_call(task, state, arguments[1])) {
        state->place = PLACE_IN_CALL;
        if (settings.keeps_arguments)
            begin_with_arguments(state, (const void *)arguments[0]);
        else
            state->start = bpf_ktime_get_ns();
    } else {
        state->place = PLACE_IN_IGNORED_CALL;
    }
    return 0;
}

static __always_inline bool is_in_counted_call(const struct task_state *state)
{
    return state->place == PLACE_IN_CALL && state->stage == TASK_COUNTED;
}

/* The number is the one from the entry: rt_sigreturn and execve both overwrite the register. */
SEC("tp_btf/sys_exit")
int leave_call(const uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->bpf_storage)
        return 0;

    uint64_t now = bpf_ktime_get_ns();
    struct task_state *state = bpf_task_storage_get(&states, task, 0, 0);
    if (!state)
        return 0;

    /* Seccomp acts before the entry's tracepoint, so what it refuses is seen only leaving. */
    const struct pt_regs *registers = (const void *)arguments[0];
    bool is_refused =
        state->place == PLACE_OUTSIDE && choose_call(task, state, CALL_NUMBER(registers));
    if (is_refused)
        state->start = now;
    if (settings.keeps_arguments && is_in_counted_call(state) && state->needs_second_look)
        look_again(state, (long)arguments[1]);

    if ((state->place == PLACE_IN_CALL || is_refused) &&
        (state->stage == TASK_COUNTED || state->stage == TASK_CALIBRATING))
        count_call(state, is_refused ? OUTCOME_REFUSED : OUTCOME_RETURNED, (long)arguments[1], now);
    if (state->stage == TASK_CALIBRATING)
        board.calibration = now - state->start;
    state->place = PLACE_OUTSIDE;

    /* Only now, so that the execve is of the thread that made it, which may have had another id. */
    if (state->has_new_program) {
        state->has_new_program = false;
        tell(state, RECORD_EXEC, NULL);
        identify(task, state);
    }
    return 0;
}

SEC("tp_btf/sched_process_fork")
int start_task(const uint64_t *arguments)
{
    const struct task_state *parent = state_of((struct task_struct *)arguments[0]);

    if (parent)
        mark((struct task_struct *)arguments[1], parent->stage);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int start_program(const uint64_t *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = state_of(task);
    if (!state)
        return 0;

    if (state->ids.tid)
        state->has_new_program = true;
    else
        identify(task, state);
    if (state->stage == TASK_BEFORE_EXEC)
        state->stage = TASK_COUNTED;
    if (settings.keeps_arguments && is_in_counted_call(state) && state->needs_second_look)
        look_after_exec(state, (const void *)arguments[2]);
    return 0;
}

SEC("tp_btf/task_rename")
int rename_task(const uint64_t *arguments)
{
    struct task_state *state = state_of((struct task_struct *)arguments[0]);
    const char *name = (const char *)arguments[1];
    if (!state || !state->ids.tid)
        return 0;

    tell(state, RECORD_NAME, name);
    if (!settings.obeys_markers)
        return 0;

    char copy[TASK_NAME_SIZE] = {0};
    bpf_probe_read_kernel_str(copy, sizeof(copy), name);
    for (unsigned i = 0; i < sizeof(MARKER_PREFIX) - 1; i++) {
        if (copy[i] != MARKER_PREFIX[i])
            return 0;
    }
    state->stage = copy[sizeof(MARKER_PREFIX) - 1];
    return 0;
}

SEC("tp_btf/sched_process_exit")
int end_task(const uint64_t *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = state_of(task);
    if (!state)
        return 0;

    if (is_in_counted_call(state))
        count_call(state, OUTCOME_EXITED, 0, state->start);
    state->place = PLACE_UNKNOWN;
    if (state->ids.tid)
        tell(state, task->signal->live.counter ? RECORD_THREAD_END : RECORD_PROCESS_END, NULL);
    return 0;
}

/* The recorder may be a descendant itself, and is left out with all of its own. */
static __always_inline bool descends_from_root(struct task_struct *task, int recorder)
{
    for (int depth = 0; depth < MOST_ANCESTORS && task->tgid && task->tgid != recorder; depth++) {
        if (process_of(task) == board.root)
            return true;
        task = task->real_parent;
    }
    return false;
}

/* The recorder runs this, once for each task in its PID namespace. */
SEC("iter/task")
int visit_task(const struct bpf_iter__task *context)
{
    struct task_struct *recorder = bpf_get_current_task_btf();
    struct task_struct *task = context->task;

    board.namespace_level = recorder->thread_pid->level;
    board.pid_namespace = namespace_of(recorder);
    board.recorder = recorder->tgid;
    if (!task || task->flags & PF_EXITING)
        return 0;

    struct task_state *state = state_of(task);
    if (board.errand == ERRAND_COUNT && state)
        board.found++;
    else if (board.errand == ERRAND_MARK && !state && descends_from_root(task, recorder->tgid))
        board.found += mark(task, TASK_COUNTED);
    else if (board.errand == ERRAND_PEEK && state && is_in_counted_call(state))
        send_call(state, RECORD_UNDER_WAY, OUTCOME_BLOCKED, 0, 0, bpf_ktime_get_ns());
    else if (board.errand == ERRAND_FINISH && state && is_in_counted_call(state))
        count_call(state, OUTCOME_BLOCKED, 0, bpf_ktime_get_ns());
    return 0;
}
