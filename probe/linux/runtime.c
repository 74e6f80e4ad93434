#include "runtime.h"

#include "../core/calibrate.h"
#include "libc.h"
#include "mapping.h"
#include "modules.h"
#include "process.h"
#include "threads.h"
#include "waiting.h"

#include <link.h>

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
CHECK_OFFSET(sonde_thread, gate, THREAD_GATE);
CHECK_OFFSET(sonde_thread, busy, THREAD_BUSY);
CHECK_OFFSET(sonde_thread, restart_word, THREAD_RESTART_WORD);
CHECK_OFFSET(sonde_gate, mode, GATE_MODE);
CHECK_OFFSET(sonde_gate, counter, GATE_COUNTER);
_Static_assert(GATE_MODE_COUNTER == SONDE_MODE_COUNTER, "GATE_MODE_COUNTER");

SONDE_INTERNAL void sonde_empty_function(void);
#endif

/* No site has this key. */
#define CALIBRATION_KEY 1

enum attachment {
    UNTRIED,
    ATTACHED,
    NO_RECORDER,
};

static sonde_flag attachment;
static sonde_flag attachment_lock;
static bool has_old_module;
static uint64_t exact_cost;
static uint64_t loose_cost;

SONDE_LOCAL bool is_attached(void)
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

/* Returns false if the hook is to make its event. */
SONDE_INLINE bool count_call(struct sonde_thread *thread, unsigned kind, uint64_t key,
                             uintptr_t position)
{
    ptrdiff_t counter = sonde_counters_find(&sonde_process_probe.counting, key);

    return counter >= 0 &&
           (kind & SONDE_KIND_IS_LEAVE || sonde_thread_count(thread, (size_t)counter, position));
}

/* Gives the hooks of the runtime's own module somewhere to go while they are being timed. */
SONDE_LOCAL void calibration_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    struct sonde_thread *thread = &sonde_self.core;
    if (!sonde_self.is_starting || kind == KIND_FLUSH)
        return;

    if (!sonde_process_probe.counting.sites || !count_call(thread, kind, CALIBRATION_KEY, position))
        sonde_thread_event(thread, kind, 1, address, position);
}

SONDE_LOCAL void calibrate(void)
{
    static const struct sonde_runtime runtime = {NULL, calibration_event, sonde_runtime_request};
    static struct sonde_span span;
    const struct sonde_span *real_span = sonde_module_span;
    const struct sonde_runtime *real_runtime = sonde_module_runtime;
    struct sonde_thread *thread = &sonde_self.core;
    uint64_t *counting_costs = sonde_process_probe.counting.costs;

    /* Wide enough for the two functions that are timed, wherever the linker put them. */
    span.size = has_old_module ? 0 : (uintptr_t)1 << (SONDE_CODE_BITS - 1);
    span.start = (uintptr_t)calibrate - span.size / 2;
    span.code = 1;
    span.tls_offset = sonde_first_span.tls_offset;
    span.first = &sonde_first_span;
    sonde_module_runtime = &runtime;
    sonde_module_span = &span;

    sonde_threads_start();
    loose_cost = sonde_calibrate(thread, make_loose_events);
    counting_costs[1] = sonde_calibrate_counting(thread, make_loose_events, CALIBRATION_KEY);
#ifdef __x86_64__
    exact_cost = sonde_calibrate(thread, make_exact_events);
    counting_costs[0] = sonde_calibrate_counting(thread, make_exact_events, CALIBRATION_KEY);
#endif

    sonde_module_span = real_span;
    sonde_module_runtime = real_runtime;
}

SONDE_LOCAL void lose_events(uintptr_t count, enum sonde_trouble trouble)
{
    flag_add((sonde_flag *)&sonde_process_probe.region->unreported, count);
    sonde_probe_note_trouble(&sonde_process_probe, trouble);
}

/* After a fork that the C library made, this is the only thread, and its id is the process's. */
SONDE_LOCAL void announce_child(bool libc_knows)
{
    uint32_t pid = (uint32_t)sonde_self.core.writer.identity.id;

    if (!libc_knows)
        pid = sonde_waiting_for_leave(SONDE_PATIENTLY)
                  ? (uint32_t)system_call(SYS_getpid, 0, 0, 0, 0)
                  : 0;
    if (sonde_process_announce(pid, exact_cost, loose_cost))
        sonde_modules_after_fork();
    sonde_process_end_renewal();
}

/*
 * The thread is live, and busy, before anything that takes time. So a signal handler's events are
 * kept for afterwards, with no need to block signals.
 */
SONDE_LOCAL __attribute__((noinline)) struct sonde_thread *start_thread(void)
{
    struct sonde_thread *thread = &sonde_self.core;
    if (!is_attached())
        return NULL;
    if (sonde_self.is_starting) {
        lose_events(1, SONDE_TROUBLE_HANDLER);
        return NULL;
    }

    sonde_self.is_starting = true;
    handler_fence();

    /* A handler may have done it all since the caller looked. */
    bool was_live = sonde_threads_is_live();
    bool is_forked = thread->gate != NULL;
    bool libc_knows = sonde_self.is_forking;
    enum sonde_renewal renewal = sonde_process_begin_renewal();
    if (!was_live && renewal != SONDE_RENEWAL_STUCK) {
        thread->busy = (uintptr_t)__builtin_frame_address(0);
        sonde_self.is_forking = false;
        sonde_threads_start();
    }

    handler_fence();
    sonde_self.is_starting = false;
    if (was_live)
        return thread;
    if (renewal == SONDE_RENEWAL_STUCK) {
        lose_events(1, SONDE_TROUBLE_TIMED_OUT);
        return NULL;
    }

    sonde_threads_identify(is_forked && !libc_knows);
    if (renewal == SONDE_RENEWAL_BEGUN)
        announce_child(libc_knows);
    handler_fence();
    thread->busy = 0;
    return thread;
}

SONDE_LOCAL struct sonde_thread *live_thread(void)
{
    return sonde_threads_is_live() ? &sonde_self.core : start_thread();
}

/* Children inherit the mapping, and otherwise each of a crowd would have to ask for leave. */
SONDE_LOCAL void grow_for_children(void)
{
    if (!sonde_mapping_may_grow() || sonde_mapping_room() == SONDE_ROOM_ENOUGH ||
        !sonde_mapping_lock())
        return;

    if (sonde_waiting_for_leave(SONDE_PATIENTLY))
        sonde_mapping_grow();
    sonde_mapping_unlock();
}

SONDE_LOCAL void before_fork(void)
{
    struct sonde_thread *thread = live_thread();
    if (!thread)
        return;

    uint64_t token = (uint64_t)thread->writer.key << SONDE_FORK_PARENT_SHIFT |
                     sonde_probe_new_key(&sonde_process_probe);
    grow_for_children();
    sonde_thread_record(thread, SONDE_RECORD_FORK, &token, 1);
    thread->writer.identity.fork_token = token;
    sonde_self.is_forking = true;
}

SONDE_LOCAL void in_forking_parent(void)
{
    sonde_self.is_forking = false;
}

SONDE_LOCAL void in_forked_child(void)
{
    if (sonde_self.is_forking)
        sonde_process_wipe();

    /* Any record starts the stream, and the inherited frames take the time from here on. */
    struct sonde_thread *thread = live_thread();
    if (thread)
        sonde_thread_record(thread, SONDE_RECORD_RESUMED, NULL, 0);
}

SONDE_LOCAL bool attach_process(void)
{
    if (!sonde_process_attach())
        return false;

    sonde_modules_start(sonde_threads_prepare());
    calibrate();
    sonde_threads_start();
    sonde_threads_identify(false);

    bool has_leave = sonde_self.known_answer == SONDE_ANSWER_UNFILTERED;
    uint32_t pid =
        has_leave ? (uint32_t)system_call(SYS_getpid, 0, 0, 0, 0) : sonde_libc_thread_id();
    if (!sonde_process_announce(pid, exact_cost, loose_cost))
        return false;

    sonde_libc_at_fork(before_fork, in_forking_parent, in_forked_child);
    return true;
}

SONDE_LOCAL void attach_once(void *unused)
{
    (void)unused;
    if (!sonde_waiting_lock(&attachment_lock))
        return;

    if (attachment == UNTRIED)
        __atomic_store_n(&attachment, attach_process() ? ATTACHED : NO_RECORDER, __ATOMIC_RELEASE);
    if (sonde_self.known_answer == SONDE_ANSWER_UNFILTERED)
        sonde_self.known_answer = SONDE_ANSWER_NONE;
    sonde_waiting_unlock(&attachment_lock);
}

bool sonde_runtime_attach(void)
{
    if (attachment == UNTRIED && sonde_process_region_name() && !sonde_self.is_starting) {
        sonde_self.is_starting = true;
        sonde_libc_guard(attach_once, NULL);
        sonde_self.is_starting = false;
    }
    return is_attached();
}

const struct sonde_span *sonde_runtime_open(uintptr_t address, sonde_image_lister *list)
{
    return sonde_runtime_attach() && live_thread() ? sonde_modules_open(address, list) : NULL;
}

const struct sonde_span *sonde_runtime_open_1(uintptr_t address, sonde_image_lister *unset)
{
    (void)unset;
    has_old_module = true;
    if (!sonde_runtime_open(address, dl_iterate_phdr))
        return NULL;

    sonde_probe_note_trouble(&sonde_process_probe, SONDE_TROUBLE_OLD_MODULE);
    return &sonde_empty_span;
}

void sonde_runtime_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    struct sonde_thread *thread = live_thread();
    if (!thread)
        return;

    if (kind == KIND_FLUSH) {
        sonde_thread_flush(thread);
        return;
    }
    if (sonde_process_probe.counting.sites &&
        count_call(thread, kind, sonde_modules_site_key(address), position))
        return;

    sonde_thread_event(thread, kind, sonde_modules_code(address), address, position);
    if (sonde_self.is_exiting)
        sonde_threads_after_late_event(kind);
}

void sonde_runtime_request(int request, const void *argument, size_t size)
{
    struct sonde_thread *thread = live_thread();
    if (!thread)
        return;

    if (request == SONDE_REQUEST_EARLY) {
        const struct sonde_early_events *early = argument;
        uint64_t counts[] = {early->untimed, early->lost};
        sonde_probe_notify(&sonde_process_probe, SONDE_NOTICE_EARLY, counts, SONDE_WORDS(counts),
                           NULL);
    } else {
        sonde_thread_request(thread, request, argument, size);
    }
}

/* Later destructors are still recorded. This only dates the end of frames that never return. */
SONDE_LOCAL void note_exit(void)
{
    if (!is_attached() || !sonde_threads_is_live())
        return;

    sonde_thread_settle(&sonde_self.core);
    sonde_probe_notify(&sonde_process_probe, SONDE_NOTICE_EXIT, NULL, 0, NULL);
}

__attribute__((section(".fini_array.00000"), used)) static void (*const closer)(void) = note_exit;
