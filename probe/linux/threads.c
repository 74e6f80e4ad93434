#include "threads.h"

#include "../hooks/runtime.h"
#include "libc.h"
#include "process.h"
#include "spares.h"
#include "waiting.h"

#include <sys/prctl.h>

/* No thread's stack reaches further below its thread-local storage. */
#define LARGEST_STACK ((uintptr_t)1 << 30)

/* Getting leave to read its name holds a thread up, so only this many do. */
#define MOST_NAMED_THREADS 64

SONDE_THREAD_LOCAL struct linux_thread sonde_self;

static uint64_t process_name[SONDE_NAME_WORDS];
static sonde_flag named_threads;

#if SONDE_HAS_FAST_PATH

/* The start of the kernel's struct rseq. */
struct restart_area {
    uint32_t cpu_id_start;
    int32_t cpu_id;
    uint64_t descriptor;
};

/* glibc 2.35 and later register one. We never do: the program may want the only one there can be.
 */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

SONDE_LOCAL char *thread_pointer(void)
{
    char *pointer;
#ifdef __x86_64__
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

SONDE_LOCAL volatile uint64_t *find_restart_word(void)
{
    if (!&__rseq_size || !__rseq_size)
        return NULL;

    struct restart_area *area = (void *)(thread_pointer() + __rseq_offset);
    return area->cpu_id >= 0 ? &area->descriptor : NULL;
}

#else

SONDE_LOCAL char *thread_pointer(void)
{
    return NULL;
}

SONDE_LOCAL volatile uint64_t *find_restart_word(void)
{
    return NULL;
}

#endif

SONDE_LOCAL void use_own_memory(struct sonde_thread *core)
{
    core->shadow.frames = sonde_self.shadow;
    core->shadow.capacity = OWN_SHADOW_FRAMES;
    core->shadow.depth = 0;
    core->backlog.events = sonde_self.backlog;
    core->backlog.capacity = OWN_BACKLOG_EVENTS;
    core->backlog.overflow = 0;
}

void *sonde_threads_borrow(size_t size)
{
    sonde_self.has_borrowed = true;
    return sonde_spares_take(size, &sonde_self);
}

SONDE_LOCAL bool should_read_name(void)
{
    uintptr_t advice = shared_load(&sonde_process_probe.region->advice);

    return !((advice & SONDE_ADVICE_NAMES_KNOWN) && sonde_threads_public_id()) &&
           flag_add(&named_threads, 1) <= MOST_NAMED_THREADS &&
           sonde_waiting_for_leave(SONDE_BRIEFLY);
}

/* The C library calls this. Later destructors may follow, and so may its own calls of free(). */
SONDE_LOCAL void note_thread_exit(void *argument)
{
    struct sonde_thread *core = &sonde_self.core;
    uint64_t name[SONDE_NAME_WORDS] = {0, 0};

    if (!sonde_self.has_put_off_exit) {
        sonde_self.has_put_off_exit = true;
        sonde_libc_want_thread_exit(argument);
        return;
    }
    if (!sonde_threads_is_live())
        return;

    core->has_fast_path = false;
    sonde_thread_settle(core);
    if (core->writer.sequence) {
        if (should_read_name())
            system_call(SYS_prctl, PR_GET_NAME, (long)name, 0, 0);
        sonde_thread_record(core, SONDE_RECORD_EXITING, name, SONDE_NAME_WORDS);
    }

    core->writer.is_brief = true;
    sonde_self.is_exiting = true;
    sonde_thread_yield_block(core);
    sonde_counters_retire(&core->counters, &sonde_process_probe);
    if (sonde_self.has_borrowed) {
        use_own_memory(core);
        sonde_spares_return(&sonde_self);
    }
}

/* Nothing says which is the last, so each outermost call gives its block back. */
void sonde_threads_after_late_event(unsigned kind, bool is_counted)
{
    sonde_self.exiting_depth += kind & SONDE_KIND_IS_LEAVE ? -1 : !is_counted;
    if (sonde_self.exiting_depth <= 0) {
        sonde_self.exiting_depth = 0;
        sonde_thread_yield_block(&sonde_self.core);
    }
}

intptr_t sonde_threads_prepare(void)
{
    if (sonde_self.known_answer == SONDE_ANSWER_UNFILTERED)
        system_call(SYS_prctl, PR_GET_NAME, (long)process_name, 0, 0);
    sonde_libc_prepare_thread_exit(note_thread_exit);
    return (intptr_t)((uintptr_t)&sonde_self - (uintptr_t)thread_pointer());
}

void sonde_threads_start(void)
{
    struct sonde_thread *core = &sonde_self.core;
    struct sonde_identity *identity = &core->writer.identity;

    if (!core->shadow.frames) {
        /* The C library puts a new thread's local storage just above its stack. */
        uintptr_t storage = (uintptr_t)&sonde_self;
        bool is_above = storage - (uintptr_t)__builtin_frame_address(0) < LARGEST_STACK;

        core->handler_line = is_above ? storage : UINTPTR_MAX;
        core->has_fast_path = true;
        identity->stack_top = core->handler_line;
        identity->name[0] = process_name[0];
        identity->name[1] = process_name[1];
        use_own_memory(core);
    }

    identity->id = 0;
    core->writer.cursor.stack_base = 0;
    sonde_thread_start(core, &sonde_process_probe);
    handler_fence();
    core->restart_word = find_restart_word();
}

SONDE_LOCAL void meet_libc(void *id)
{
    *(uint32_t *)id = sonde_libc_thread_id();
    sonde_libc_want_thread_exit(&sonde_self);
}

void sonde_threads_identify(bool is_id_stale)
{
    uint32_t id;

    sonde_guard_run(meet_libc, &id);
    if (is_id_stale || !id)
        id = sonde_waiting_for_leave(SONDE_PATIENTLY)
                 ? (uint32_t)system_call(SYS_gettid, 0, 0, 0, 0)
                 : 0;
    sonde_self.core.writer.identity.id = id;
}

uint32_t sonde_threads_public_id(void)
{
    uint64_t id = sonde_self.core.writer.identity.id;
    return sonde_process_shares_ids() && id <= SONDE_QUESTION_THREAD_MASK ? (uint32_t)id : 0;
}
