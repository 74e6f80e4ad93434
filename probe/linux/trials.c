#include "trials.h"

#include "../core/calibrate.h"
#include "process.h"
#include "runtime.h"
#include "threads.h"

/* No site has this key. */
#define CALIBRATION_KEY 1

#define BLOCKS_BETWEEN_TRIALS 4

typedef void loose_hook(void *function, void *call_site);

/* Through pointers, or `sonde cc` would make sleds of these calls too. */
SONDE_LOCAL __attribute__((noinline)) void empty_loose_function(void *address)
{
    static loose_hook *const volatile hooks[] = {__cyg_profile_func_enter, __cyg_profile_func_exit};

    hooks[SONDE_ENTER](address, NULL);
    hooks[SONDE_LEAVE](address, NULL);
    handler_fence(); /* keeps that a call */
}

SONDE_LOCAL void make_loose_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++)
        empty_loose_function((void *)empty_loose_function);
}

#ifdef __x86_64__
SONDE_INTERNAL void sonde_empty_function(void);

SONDE_LOCAL void make_exact_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++)
        sonde_empty_function();
}
#endif

/* Gives the hooks of the runtime's own module somewhere to go while they are being timed. */
SONDE_LOCAL void calibration_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    struct sonde_thread *thread = &sonde_self.core;
    if (!sonde_self.is_starting || kind == KIND_FLUSH)
        return;

    if (!sonde_process_probe.counting.sites ||
        !sonde_thread_count_site(thread, kind, CALIBRATION_KEY, position))
        sonde_thread_event(thread, kind, 1, address, position);
}

void sonde_trials_calibrate(struct sonde_process_notice *process, bool is_slow)
{
    static const struct sonde_runtime runtime = {NULL, calibration_event, sonde_runtime_request};
    static struct sonde_span span;
    const struct sonde_span *real_span = sonde_module_span;
    const struct sonde_runtime *real_runtime = sonde_module_runtime;
    struct sonde_thread *thread = &sonde_self.core;
    uint64_t *counting_costs = sonde_process_probe.counting.costs;

    /* Wide enough for the two functions that are timed, wherever the linker put them. */
    span.size = is_slow ? 0 : (uintptr_t)1 << (SONDE_CODE_BITS - 1);
    span.start = (uintptr_t)calibration_event - span.size / 2;
    span.code = 1;
    span.tls_offset = sonde_first_span.tls_offset;
    span.first = &sonde_first_span;
    sonde_module_runtime = &runtime;
    sonde_module_span = &span;

    sonde_threads_start();
    process->loose_cost = sonde_calibrate(thread, make_loose_events);
    counting_costs[1] = sonde_calibrate_counting(thread, make_loose_events, CALIBRATION_KEY);
#ifdef __x86_64__
    process->exact_cost = sonde_calibrate(thread, make_exact_events);
    counting_costs[0] = sonde_calibrate_counting(thread, make_exact_events, CALIBRATION_KEY);
#endif

    sonde_module_span = real_span;
    sonde_module_runtime = real_runtime;
}

/* A loose trial goes by the module's last code, which lies past the end of every function. */
void sonde_trials_run(const struct sonde_site *site, unsigned kind)
{
    struct sonde_thread *thread = &sonde_self.core;
    bool is_loose = kind & SONDE_KIND_IS_LOOSE;
    if (thread->writer.sequence % BLOCKS_BETWEEN_TRIALS != 2 || !site->code || thread->busy ||
        thread->blindness != SONDE_SEEING || !(is_loose || site->note) ||
        !(shared_load(&sonde_process_probe.region->advice) & SONDE_ADVICE_TRIALS))
        return;

    void *function = is_loose ? (void *)(site->module_end - 1)
                              : sonde_note_place(site->note, site->note->empty_function);
    uint64_t fields[] = {site->code + ((uintptr_t)function - site->address),
                         is_loose ? 1 : SONDE_EMPTY_FUNCTION_SIZE};
    sonde_thread_record(thread, SONDE_RECORD_TRIAL, fields, SONDE_WORDS(fields));

    for (unsigned i = 0; i < SONDE_TRIAL_EVENTS / 2 && thread->blindness == SONDE_SEEING; i++) {
        if (is_loose)
            empty_loose_function(function);
        else
            ((void (*)(void))function)();
    }
}
