#include "runtime.h"

#include "libc.h"
#include "mapping.h"
#include "modules.h"
#include "process.h"
#include "stubs.h"
#include "threads.h"
#include "trials.h"
#include "waiting.h"

#include <link.h>

#if SONDE_HAS_FAST_PATH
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
#endif

enum attachment {
    UNTRIED,
    ATTACHED,
    NO_RECORDER,
};

static sonde_flag attachment;
static sonde_flag attachment_lock;
static bool has_old_module;
static struct sonde_process_notice costs;

SONDE_LOCAL bool is_attached(void)
{
    return __atomic_load_n(&attachment, __ATOMIC_ACQUIRE) == ATTACHED;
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
    if (sonde_process_announce(pid, costs.exact_cost, costs.loose_cost))
        sonde_modules_after_fork();
    sonde_stubs_after_fork();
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
    sonde_trials_calibrate(&costs, has_old_module);
    sonde_threads_start();
    sonde_threads_identify(false);

    bool has_leave = sonde_self.known_answer == SONDE_ANSWER_UNFILTERED;
    uint32_t pid =
        has_leave ? (uint32_t)system_call(SYS_getpid, 0, 0, 0, 0) : sonde_libc_thread_id();
    return sonde_process_announce(pid, costs.exact_cost, costs.loose_cost);
}

SONDE_LOCAL void attach_once(void *unused)
{
    (void)unused;
    if (!sonde_waiting_lock(&attachment_lock))
        return;

    if (attachment == UNTRIED) {
        __atomic_store_n(&attachment, attach_process() ? ATTACHED : NO_RECORDER, __ATOMIC_RELEASE);

        /* musl calls the program's malloc() here, whose hook has to find the recorder. */
        if (is_attached())
            sonde_libc_at_fork(before_fork, in_forking_parent, in_forked_child);
    }
    if (sonde_self.known_answer == SONDE_ANSWER_UNFILTERED)
        sonde_self.known_answer = SONDE_ANSWER_NONE;
    sonde_waiting_unlock(&attachment_lock);
}

bool sonde_runtime_attach(void)
{
    if (attachment == UNTRIED && sonde_process_region_name() && !sonde_self.is_starting) {
        sonde_self.is_starting = true;
        sonde_guard_run(attach_once, NULL);
        sonde_self.is_starting = false;
    }
    return is_attached();
}

const struct sonde_span *sonde_runtime_open(uintptr_t address, sonde_image_lister *list)
{
    return sonde_runtime_attach() && live_thread() ? sonde_modules_open(address, list) : NULL;
}

const struct sonde_span *sonde_runtime_open_slow(uintptr_t address, sonde_image_lister *list)
{
    has_old_module = true;
    if (!sonde_runtime_open(address, list))
        return NULL;

    sonde_probe_note_trouble(&sonde_process_probe, SONDE_TROUBLE_OLD_MODULE);
    return &sonde_empty_span;
}

const struct sonde_span *sonde_runtime_open_1(uintptr_t address, sonde_image_lister *unset)
{
    (void)unset;
    return sonde_runtime_open_slow(address, dl_iterate_phdr);
}

SONDE_LOCAL bool is_counted(const struct sonde_site *site)
{
    const struct sonde_counting *counting = &sonde_process_probe.counting;

    return counting->sites && sonde_counters_find(counting, site->key) >= 0;
}

/* Returns false if the hook is to make its event. */
SONDE_INLINE bool count_call(struct sonde_thread *thread, unsigned kind, struct sonde_site *site,
                             uintptr_t position)
{
    bool may_patch = site->note && !(kind & SONDE_KIND_IS_LOOSE);

    if (may_patch)
        sonde_stubs_trace_back(site);
    if (!sonde_thread_count_site(thread, kind, site->key, position))
        return false;
    if (may_patch)
        sonde_stubs_note_hit(site);
    return true;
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

    struct sonde_site site;
    sonde_modules_find_site(address, &site);
    if (sonde_process_probe.counting.sites && count_call(thread, kind, &site, position))
        return;

    uintptr_t sequence = thread->writer.sequence;
    sonde_thread_event(thread, kind, site.code, site.address, position);
    if (sonde_self.is_exiting)
        sonde_threads_after_late_event(kind, is_counted(&site));
    else if (thread->writer.sequence != sequence && !has_old_module)
        sonde_trials_run(&site, kind);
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
