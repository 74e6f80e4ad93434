#include "runtime.h"

#include "../core/calibrate.h"
#include "modules.h"
#include "process.h"
#include "system.h"
#include "threads.h"

#include <pthread.h>

#ifdef __x86_64__
#define CHECK_OFFSET(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), #offset)
CHECK_OFFSET(sonde_span, start, SPAN_START);
CHECK_OFFSET(sonde_span, size, SPAN_SIZE);
CHECK_OFFSET(sonde_span, code, SPAN_CODE);
CHECK_OFFSET(sonde_span, tls_offset, SPAN_TLS_OFFSET);
CHECK_OFFSET(sonde_span, next, SPAN_NEXT);
CHECK_OFFSET(sonde_span, first, SPAN_FIRST);
CHECK_OFFSET(sonde_thread, writer.cursor.next, THREAD_NEXT);
CHECK_OFFSET(sonde_thread, writer.cursor.limit, THREAD_LIMIT);
CHECK_OFFSET(sonde_thread, writer.cursor.time_base, THREAD_TIME_BASE);
CHECK_OFFSET(sonde_thread, writer.cursor.stack_base, THREAD_STACK_BASE);
CHECK_OFFSET(sonde_thread, writer.probe, THREAD_PROBE);
CHECK_OFFSET(sonde_thread, restart_word, THREAD_RESTART_WORD);
CHECK_OFFSET(sonde_probe, mode, PROBE_MODE);
CHECK_OFFSET(sonde_probe, counter, PROBE_COUNTER);
_Static_assert(PROBE_MODE_COUNTER == SONDE_MODE_COUNTER, "PROBE_MODE_COUNTER");

SONDE_INTERNAL void sonde_empty_function(void);
#endif

enum attachment {
    UNTRIED,
    ATTACHED,
    NO_RECORDER,
};

static sonde_flag attachment;
static sonde_flag attachment_lock;
static uint64_t exact_cost;
static uint64_t loose_cost;

/* Set while this thread is being set up. Hooks that are reached from there do nothing. */
static SONDE_THREAD_LOCAL bool setting_up;

bool sonde_runtime_is_attached(void)
{
    return __atomic_load_n(&attachment, __ATOMIC_ACQUIRE) == ATTACHED;
}

SONDE_LOCAL __attribute__((noinline)) void empty_loose_function(void)
{
    __cyg_profile_func_enter((void *)empty_loose_function, NULL);
    __cyg_profile_func_exit((void *)empty_loose_function, NULL);
    handler_fence(); /* keeps that a call */
}

SONDE_LOCAL void make_loose_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++)
        empty_loose_function();
}

#ifdef __x86_64__
SONDE_LOCAL void make_exact_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++)
        sonde_empty_function();
}
#endif

/* Gives the hooks of the runtime's own module somewhere to go while they are being timed. */
SONDE_LOCAL void calibration_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    if (sonde_threads_is_live(sonde_current) && setting_up)
        sonde_thread_event(sonde_current, kind, 1, address, position);
    else
        sonde_runtime_event(kind, address, position);
}

SONDE_LOCAL void calibrate(void)
{
    static const struct sonde_runtime runtime = {NULL, calibration_event, sonde_runtime_request};
    static struct sonde_span span;
    const struct sonde_span *real_span = sonde_module_span;
    const struct sonde_runtime *real_runtime = sonde_module_runtime;
    struct sonde_thread *thread = sonde_threads_start();
    if (!thread)
        return;

    /* Wide enough for the two functions that are timed, wherever the linker put them. */
    span.size = (uintptr_t)1 << (SONDE_CODE_BITS - 1);
    span.start = (uintptr_t)calibrate - span.size / 2;
    span.code = 1;
    span.tls_offset = sonde_first_span.tls_offset;
    span.first = &sonde_first_span;
    sonde_module_runtime = &runtime;
    sonde_module_span = &span;

    loose_cost = sonde_calibrate(thread, make_loose_events);
#ifdef __x86_64__
    exact_cost = sonde_calibrate(thread, make_exact_events);
#endif

    sonde_module_span = real_span;
    if (real_runtime)
        sonde_module_runtime = real_runtime;
}

SONDE_LOCAL struct sonde_thread *live_thread(void);

SONDE_LOCAL void before_fork(void)
{
    struct sonde_thread *thread = live_thread();
    if (!thread)
        return;

    struct sonde_identity *identity = &thread->writer.identity;
    uint64_t token = sonde_probe_new_key(&sonde_process_probe);
    sonde_thread_record(thread, SONDE_RECORD_FORK, &token, 1);
    identity->fork_token = token;
}

/* This wipes by hand what the kernel may have wiped already; see struct linux_thread. */
SONDE_LOCAL void in_forked_child(void)
{
    struct sonde_thread *thread = sonde_current;

    if (system_call(SYS_getpid, 0, 0, 0, 0) != sonde_process_id()) {
        thread->writer.cursor.limit = NULL;
        thread->writer.cursor.stack_base = 0;
    }

    /* Any record starts the stream, and the inherited frames take the time from here on. */
    thread = live_thread();
    if (thread)
        sonde_thread_record(thread, SONDE_RECORD_RESUMED, NULL, 0);
}

SONDE_LOCAL void attach(void)
{
    spin_lock(&attachment_lock);
    if (attachment == UNTRIED) {
        bool attached = sonde_process_attach();
        if (attached) {
            sonde_modules_start(&sonde_process_probe, sonde_threads_prepare());
            calibrate();
            sonde_process_announce(exact_cost, loose_cost);
            pthread_atfork(before_fork, NULL, in_forked_child);
        }
        __atomic_store_n(&attachment, attached ? ATTACHED : NO_RECORDER, __ATOMIC_RELEASE);
    }
    spin_unlock(&attachment_lock);
}

SONDE_LOCAL struct sonde_thread *set_up_thread(void)
{
    /* State that is not live has been wiped: this thread is all that fork kept of its parent. */
    if (sonde_current->shadow.frames && sonde_runtime_is_attached()) {
        sonde_process_announce(exact_cost, loose_cost);
        sonde_modules_after_fork();
    }

    if (!sonde_runtime_is_attached())
        attach();
    if (!sonde_runtime_is_attached())
        return NULL;

    struct sonde_thread *thread = sonde_threads_start();
    if (!thread)
        flag_add((sonde_flag *)&sonde_process_probe.region->unreported, 1);
    return thread;
}

SONDE_LOCAL __attribute__((noinline)) struct sonde_thread *set_up_thread_safely(void)
{
    if (setting_up || attachment == NO_RECORDER)
        return NULL;

    struct libc_guard guard;
    uint64_t mask = signals_block();
    libc_enter(&guard);
    setting_up = true;
    handler_fence();

    /* A handler may have done it since the caller looked. */
    struct sonde_thread *thread =
        sonde_threads_is_live(sonde_current) ? sonde_current : set_up_thread();

    handler_fence();
    setting_up = false;
    libc_leave(&guard);
    signals_restore(mask);
    return thread;
}

SONDE_LOCAL struct sonde_thread *live_thread(void)
{
    struct sonde_thread *thread = sonde_current;
    return sonde_threads_is_live(thread) ? thread : set_up_thread_safely();
}

const struct sonde_span *sonde_runtime_open(uintptr_t address)
{
    if (!sonde_runtime_is_attached() && !(sonde_process_region_name() && live_thread()))
        return NULL;

    sonde_modules_sweep();
    return sonde_modules_open(address);
}

void sonde_runtime_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    struct sonde_thread *thread = live_thread();
    if (thread)
        sonde_thread_event(thread, kind, sonde_modules_code(address), address, position);
}

void sonde_runtime_request(int request, const void *argument, size_t size)
{
    struct sonde_thread *thread = live_thread();
    if (thread)
        sonde_thread_request(thread, request, argument, size);
}

/* Later destructors are still recorded. This only dates the end of frames that never return. */
SONDE_LOCAL void note_exit(void)
{
    if (!sonde_runtime_is_attached() || !sonde_threads_is_live(sonde_current))
        return;

    sonde_thread_settle(sonde_current);
    sonde_probe_notify(&sonde_process_probe, SONDE_NOTICE_EXIT, NULL, 0, NULL);
}

__attribute__((section(".fini_array.00000"), used)) static void (*const closer)(void) = note_exit;
