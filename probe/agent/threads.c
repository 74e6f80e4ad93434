/* Finds each thread's state by its id. The first thread to come introduces the process. */
#include "agent.h"

#include "../core/calibrate.h"

#include <errno.h>
#include <sys/syscall.h>

/* No thread's stack reaches further below its thread pointer. */
#define LARGEST_STACK ((uintptr_t)1 << 30)

/* Of states that may be a dead thread's: before a new one is taken, and if there is none. */
#define USUAL_TRIES 4
#define MOST_TRIES 64

#define MOST_WAITS_FOR_STARTER 100000

volatile struct sonde_agent_settings sonde_agent_settings;
struct agent_wiped sonde_agent_wiped;
struct sonde_probe sonde_agent_probe;

/* These outlast a fork. */
static struct sonde_process_notice introduction;
static sonde_flag ever_used;
static bool has_failed;

static uintptr_t thread_pointer(void)
{
    uintptr_t pointer;
#ifdef __x86_64__
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

static uint64_t locate(uintptr_t code)
{
    return code;
}

static const struct sonde_port port = {
    .read_clock = agent_read_clock,
    .locate = locate,
    .wait = agent_wait,
    .block_at = agent_memory_block,
    .borrow = agent_memory_borrow,
};

static void raise_to(sonde_flag *mark, uintptr_t level)
{
    for (uintptr_t known; (known = *mark) < level;)
        flag_swap(mark, known, level);
}

/* The state is as the parent left it, though the roster has been wiped. */
static uint64_t find_fork_token(void)
{
    for (size_t i = 0; i < ever_used; i++) {
        if (agent_memory_state(i)->thread_pointer == thread_pointer() && agent_memory_state(i)->key)
            return agent_memory_state(i)->fork_token;
    }
    return 0;
}

static void prepare_state(struct agent_thread *thread, uint64_t id, uint64_t fork_token)
{
    struct sonde_thread *core = &thread->core;
    bool is_above = thread_pointer() - (uintptr_t)__builtin_frame_address(0) < LARGEST_STACK;

    thread->key = 0;
    agent_memory_return(thread);
    for (size_t i = 0; i < SONDE_WORDS(*core); i++)
        ((sonde_flag *)core)[i] = 0;
    thread->thread_pointer = thread_pointer();
    thread->fork_token = 0;

    core->has_fast_path = true;
    core->handler_line = is_above ? thread_pointer() : UINTPTR_MAX;
    core->shadow.frames = thread->shadow;
    core->shadow.capacity = AGENT_SHADOW_FRAMES;
    core->backlog.events = thread->backlog;
    core->backlog.capacity = AGENT_BACKLOG_EVENTS;
    core->writer.identity =
        (struct sonde_identity){id,
                                core->handler_line,
                                fork_token,
                                {sonde_agent_settings.name[0], sonde_agent_settings.name[1]}};
    sonde_thread_start(core, &sonde_agent_probe);
}

/* The recorder may not have noticed yet, and can be wrong about a state that has just changed
 * hands. */
static bool take_from_dead(size_t index, uint64_t id)
{
    struct sonde_agent_roster *roster = &sonde_agent_wiped.roster;
    uint64_t owner = shared_load(&roster->threads[index].id);
    long answer = agent_system_call(SYS_tgkill, (long)roster->pid, (long)owner, 0, 0, 0, 0);

    return (answer == -ESRCH ||
            (answer == -ENOSYS && agent_memory_state(index)->key == SONDE_KEY_OF_DEAD)) &&
           flag_swap((sonde_flag *)&roster->threads[index].id, owner, id);
}

/* Looks at so many, in turn. Returns the index, or -1. */
static ptrdiff_t take_used_state(uint64_t id, size_t tries)
{
    static sonde_flag turn;
    size_t used = shared_load(&sonde_agent_wiped.roster.used);

    for (size_t i = 0; i < tries && i < used; i++) {
        size_t index = flag_add(&turn, 1) % used;
        if (take_from_dead(index, id))
            return (ptrdiff_t)index;
    }
    return -1;
}

static ptrdiff_t take_new_state(uint64_t id)
{
    struct sonde_agent_roster *roster = &sonde_agent_wiped.roster;

    for (size_t i = roster->used; i < SONDE_AGENT_THREADS && agent_memory_state(i); i++) {
        roster->threads[i].state = (uintptr_t)agent_memory_state(i);
        if (flag_swap((sonde_flag *)&roster->threads[i].id, 0, id)) {
            raise_to((sonde_flag *)&roster->used, i + 1);
            raise_to(&ever_used, i + 1);
            return (ptrdiff_t)i;
        }
    }
    return -1;
}

static struct agent_thread *start_thread(uint32_t key, uint64_t id, uint64_t fork_token)
{
    ptrdiff_t index = take_used_state(id, USUAL_TRIES);
    if (index < 0)
        index = take_new_state(id);
    if (index < 0)
        index = take_used_state(id, sonde_agent_settings.is_filtered ? SONDE_AGENT_THREADS
                                                                     : MOST_TRIES);
    if (index < 0) {
        sonde_probe_note_trouble(&sonde_agent_probe, SONDE_TROUBLE_NO_STATE);
        return NULL;
    }

    /* A signal handler that gets in before the key is set starts a second state. */
    struct agent_thread *thread = agent_memory_state((size_t)index);
    prepare_state(thread, id, fork_token);
    thread->core.counters.is_retired = index && sonde_agent_settings.is_sparing;
    handler_fence();
    thread->key = key;
    return thread;
}

static struct agent_thread *find_state(uint32_t key)
{
    const struct sonde_agent_roster *roster = &sonde_agent_wiped.roster;
    struct sonde_thread *cached = sonde_agent_wiped.cache[key % SONDE_AGENT_CACHE_SIZE];
    struct agent_thread *thread = cached ? (void *)((char *)cached + THREAD_KEY) : NULL;
    if (thread && thread->key == key)
        return thread;

    for (size_t i = 0; i < roster->used; i++) {
        if (roster->threads[i].id && agent_memory_state(i)->key == key)
            return agent_memory_state(i);
    }
    return NULL;
}

static struct agent_thread *cache(struct agent_thread *thread, uint32_t key)
{
    struct sonde_thread *volatile *place = &sonde_agent_wiped.cache[key % SONDE_AGENT_CACHE_SIZE];

    if (thread && *place != &thread->core)
        *place = &thread->core;
    return thread;
}

static void make_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++)
        agent_empty_function();
}

static bool attach(void)
{
    struct sonde_probe *probe = &sonde_agent_probe;

    probe->gate = &sonde_agent_wiped.gate;
    probe->counting.epoch = &sonde_agent_wiped.epoch;
    if (!sonde_probe_attach(probe, (void *)sonde_agent_settings.region,
                            sonde_agent_settings.region_size, &port))
        return false;

    if (sonde_agent_settings.block_count < probe->blocks.count)
        probe->blocks.count = sonde_agent_settings.block_count;
    sonde_probe_use_clock(probe, (enum sonde_clock)shared_load(&probe->region->clock));
    return true;
}

static void note_fork(uint32_t key)
{
    struct sonde_probe *probe = &sonde_agent_probe;
    long pid = agent_system_call(SYS_getpid, 0, 0, 0, 0, 0, 0);

    sonde_agent_wiped.roster.pid = pid > 0 ? (uint64_t)pid : key;
    introduction.is_forked = true;

    /* Only the first process of a new namespace is born with this id. */
    if (sonde_agent_wiped.roster.pid == 1)
        sonde_agent_settings.pid_namespace = 0;
    if (probe->region) {
        probe->gate->counter = probe->counter;
        sonde_probe_use_clock(probe, probe->clock);
        sonde_probe_end_stretch(probe);
    }
}

static bool start_process(uint32_t key)
{
    struct sonde_probe *probe = &sonde_agent_probe;
    uint64_t fork_token = find_fork_token();
    bool is_new = !probe->region;

    for (size_t i = 0; i < ever_used; i++) {
        if (agent_memory_state(i)->key)
            agent_memory_state(i)->key = 0;
    }
    if (!sonde_agent_wiped.roster.pid)
        note_fork(key);
    if (is_new && !attach())
        return false;

    /* After a fork that the C library had no part in, the key is still the parent's id. */
    long id = introduction.is_forked ? agent_system_call(SYS_gettid, 0, 0, 0, 0, 0, 0) : 0;
    struct agent_thread *thread =
        cache(start_thread(key, id > 0 ? (uint64_t)id : key, fork_token), key);
    if (is_new) {
        introduction.exact_cost = sonde_calibrate(&thread->core, make_events);
        sonde_thread_start(&thread->core, probe);
    }

    /* A handler's events have to wait for the process's key. */
    thread->core.busy = (uintptr_t)__builtin_frame_address(0);
    introduction.pid = sonde_agent_wiped.roster.pid;
    introduction.pid_namespace = sonde_agent_settings.pid_namespace;
    introduction.is_patched = true;
    bool is_announced = sonde_probe_announce(probe, &introduction) >= 0;
    thread->core.busy = 0;
    return is_announced;
}

static bool see_to_process(uint32_t key)
{
    struct agent_wiped *wiped = &sonde_agent_wiped;

    if (flag_swap(&wiped->starter, 0, key)) {
        has_failed = has_failed || !start_process(key);
        __atomic_store_n(&wiped->has_started, true, __ATOMIC_RELEASE);
    }
    for (unsigned i = 0; i < MOST_WAITS_FOR_STARTER; i++) {
        if (__atomic_load_n(&wiped->has_started, __ATOMIC_ACQUIRE))
            return true;
        agent_give_way();
    }
    return false;
}

struct agent_thread *agent_threads_find(void)
{
    struct agent_wiped *wiped = &sonde_agent_wiped;
    uint32_t key =
        *(volatile uint32_t *)(thread_pointer() + (uintptr_t)sonde_agent_settings.key_offset);
    if (has_failed || sonde_agent_probe.closed || !key)
        return NULL;

    struct agent_thread *thread = NULL;
    bool has_started = __atomic_load_n(&wiped->has_started, __ATOMIC_ACQUIRE);
    if (!has_started && wiped->starter == key) {
        thread = find_state(key);
    } else if ((has_started || see_to_process(key)) && !has_failed) {
        thread = find_state(key);
        thread = cache(thread ? thread : start_thread(key, key, 0), key);
    }

    if (!thread && sonde_agent_probe.region)
        flag_add((sonde_flag *)&sonde_agent_probe.region->unreported, 1);
    return thread;
}
