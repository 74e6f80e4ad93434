/*
 * The port for enclaves: the hooks, and starting and stopping. No pointer here is set before run
 * time, so the image works wherever it is loaded, even if nobody applies its relocations.
 */
#include <sonde/enclave.h>

#include "../core/calibrate.h"
#include "banked_stacks.h"
#include "identity.h"
#include "outbox.h"
#include "switching.h"
#include "table.h"

#define SONDE_PUBLIC __attribute__((no_instrument_function))

/* A look for room takes a few hundred nanoseconds. */
#define USUAL_PATIENCE (1U << 22)

/* With no identity, code within half this of the anchor has one-word events. */
#define CODE_SPAN (((uintptr_t)1 << SONDE_CODE_BITS) - 2)

/* A reader takes a counter of 32 bits that has grown by half its range for an old reading. */
#define MOST_UNREPORTED_CALLS (1U << 30)

enum stage {
    STAGE_IDLE,
    STAGE_TESTING_PORT,
    STAGE_PORT_IS_TRACED,
    STAGE_RECORDING,
};

static struct {
    volatile enum stage stage;
    uintptr_t code_start; /* as loaded */
    uintptr_t code_size;
    struct sonde_module_notice module; /* its only one */
    uint64_t key;                      /* the module's */
    uintptr_t (*thread_identity)(void);
    uint32_t patience;
    bool may_read_cpu_clock; /* see self_start.h */

    struct sonde_port port;
    struct sonde_gate gate;
    sonde_flag epoch;
    struct sonde_probe probe;
    struct sonde_table table;
    struct sonde_outbox outbox;
    struct sonde_switching switching;
} enclave;

SONDE_INTERNAL void sonde_anchor(void);

/* Whether a compiler has declared the hooks itself depends on the compiler and on its flags. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"
SONDE_INTERNAL void __cyg_profile_func_enter(void *function, void *call_site);
SONDE_INTERNAL void __cyg_profile_func_exit(void *function, void *call_site);
#pragma GCC diagnostic pop

/* The recorder finds this symbol in the image, and so learns where the image was loaded. */
SONDE_INTERNAL __attribute__((noinline, used)) void sonde_anchor(void)
{
    handler_fence();
}

SONDE_LOCAL uint64_t locate_in_enclave(uintptr_t address)
{
    uintptr_t offset = address - enclave.code_start;
    return offset < enclave.code_size ? offset + 1 : address | SONDE_CODE_ABSOLUTE;
}

SONDE_LOCAL bool wait_a_little(struct sonde_wait *wait)
{
    struct sonde_probe *probe = &enclave.probe;

    for (uint32_t round = 0; round < enclave.patience && sonde_probe_may_wait(probe, wait);
         round++) {
        sonde_relax();
        if (sonde_probe_try(probe, wait))
            return true;
    }
    return false;
}

SONDE_INLINE struct sonde_thread *current_thread(void)
{
    if (enclave.stage != STAGE_RECORDING) {
        if (enclave.stage == STAGE_TESTING_PORT)
            enclave.stage = STAGE_PORT_IS_TRACED;
        return NULL;
    }

    uintptr_t identity = enclave.thread_identity ? enclave.thread_identity() : 0;
    struct sonde_thread *thread = sonde_table_find(&enclave.table, identity);
    if (!thread && sonde_probe_is_recording(&enclave.probe))
        flag_add((sonde_flag *)&enclave.probe.region->unreported, 1);
    return thread;
}

SONDE_INLINE ptrdiff_t find_counter(uintptr_t address)
{
    const struct sonde_counting *counting = &enclave.probe.counting;
    uintptr_t offset = address - enclave.code_start;

    return enclave.stage == STAGE_RECORDING && counting->sites && offset < enclave.code_size
               ? sonde_counters_find(counting, enclave.key ^ offset)
               : -1;
}

SONDE_INLINE void take_event(unsigned kind, uintptr_t address, uintptr_t position)
{
    ptrdiff_t counter = find_counter(address);
    if (counter >= 0 && kind & SONDE_KIND_IS_LEAVE)
        return;

    struct sonde_thread *thread = current_thread();
    if (!thread)
        return;

    if (counter >= 0 && sonde_thread_count(thread, (size_t)counter, position)) {
        if (SONDE_NARROW && enclave.switching.tallies &&
            thread->counters.totals[counter] % MOST_UNREPORTED_CALLS == 0)
            sonde_probe_end_stretch(&enclave.probe);
        return;
    }

    thread = sonde_banked_place(thread, kind, &position);
    sonde_thread_event(thread, kind, locate_in_enclave(address), address, position);

    uintptr_t offset = address - enclave.code_start;
    if (enclave.switching.tallies && counter < 0 && offset < enclave.code_size &&
        offset < CODE_SPAN)
        sonde_switching_note(&enclave.switching, thread, kind, (uint32_t)offset + 1,
                             enclave.key ^ offset);
}

SONDE_INTERNAL __attribute__((noinline, used)) void __cyg_profile_func_enter(void *function,
                                                                             void *call_site)
{
    (void)call_site;
    take_event(SONDE_ENTER_LOOSE, (uintptr_t)function, SONDE_CALLER_POSITION);
}

SONDE_INTERNAL __attribute__((noinline, used)) void __cyg_profile_func_exit(void *function,
                                                                            void *call_site)
{
    take_event(SONDE_LEAVE_LOOSE, (uintptr_t)function, SONDE_LEAVE_POSITION(call_site));
}

SONDE_INTERNAL void sonde_request(int request, const void *argument, size_t size)
{
    struct sonde_thread *thread = current_thread();
    if (thread)
        sonde_thread_request(thread, request, argument, size);
}

SONDE_LOCAL void sonde_make_test_events(void)
{
    for (unsigned i = 0; i < SONDE_CALIBRATION_EVENTS / 2; i++) {
        __cyg_profile_func_enter((void *)sonde_anchor, NULL);
        __cyg_profile_func_exit((void *)sonde_anchor, NULL);
    }
}

SONDE_PUBLIC int sonde_enclave_identify(const void *elf_header)
{
    if (enclave.stage != STAGE_IDLE || !sonde_identity_read(elf_header, &enclave.module))
        return 0;

    enclave.code_start = (uintptr_t)elf_header;
    enclave.module.anchor = 0;
    return 1;
}

SONDE_LOCAL void describe_by_anchor(void)
{
    uintptr_t anchor = (uintptr_t)sonde_anchor;

    enclave.code_start = anchor > CODE_SPAN / 2 ? anchor - CODE_SPAN / 2 : 0;
    enclave.module.size = CODE_SPAN;
    enclave.module.address = enclave.code_start;
    enclave.module.anchor = anchor;
}

SONDE_LOCAL enum sonde_enclave_result adopt_port(const struct sonde_enclave_port *port)
{
    if (enclave.stage != STAGE_IDLE)
        return SONDE_ENCLAVE_ALREADY_STARTED;

    /* A hook that called a hook would never return. */
    enclave.stage = STAGE_TESTING_PORT;
    if (port->thread_identity)
        port->thread_identity();
    if (port->read_clock)
        port->read_clock();
    bool is_traced = enclave.stage == STAGE_PORT_IS_TRACED;
    enclave.stage = STAGE_IDLE;
    if (is_traced)
        return SONDE_ENCLAVE_TRACED_PORT;
    if (!sonde_table_start(&enclave.table, port->memory, port->memory_size, &enclave.probe))
        return SONDE_ENCLAVE_BAD_MEMORY;

    if (!enclave.module.build_id_size)
        describe_by_anchor();
    enclave.code_size = (uintptr_t)enclave.module.size;
    enclave.thread_identity = port->thread_identity;
    enclave.patience = port->patience ? port->patience : USUAL_PATIENCE;
    enclave.port.read_clock = port->read_clock;
    enclave.port.locate = locate_in_enclave;
    enclave.port.wait = wait_a_little;
    enclave.probe.gate = &enclave.gate;
    enclave.probe.counting.epoch = &enclave.epoch;
    enclave.switching.tallies = NULL;
    sonde_banked_start();
    return SONDE_ENCLAVE_OK;
}

SONDE_LOCAL void announce_enclave(uint64_t clock_hz, uint64_t cost)
{
    /* Static, as the compiler would zero an automatic one by calling memset(). */
    static struct sonde_process_notice process;

    process.clock_hz = clock_hz;
    process.loose_cost = cost;
    sonde_probe_announce(&enclave.probe, &process);

    const char *path = enclave.module.anchor ? NULL : SONDE_ENCLAVE_PATH;
    enclave.module.code = 1;
    enclave.key =
        sonde_module_key(&enclave.module, path, path ? sizeof(SONDE_ENCLAVE_PATH) - 1 : 0);
    sonde_probe_notify(&enclave.probe, SONDE_NOTICE_MODULE, (const void *)&enclave.module,
                       SONDE_WORDS(enclave.module), path);
}

SONDE_LOCAL enum sonde_enclave_result begin_recording(const struct sonde_enclave_port *port,
                                                      void *region, size_t size)
{
    struct sonde_probe *probe = &enclave.probe;
    if (!sonde_probe_attach(probe, region, size, &enclave.port))
        return SONDE_ENCLAVE_NO_RECORDER;

    uintptr_t wanted_clock = shared_load(&probe->region->clock);
    if (port->read_clock && wanted_clock != SONDE_CLOCK_COUNTER)
        sonde_probe_use_clock(probe, SONDE_CLOCK_PORT);
    else if (enclave.may_read_cpu_clock && wanted_clock == SONDE_CLOCK_CPU)
        sonde_probe_use_clock(probe, SONDE_CLOCK_CPU);

    enclave.stage = STAGE_RECORDING;
    struct sonde_thread *thread = current_thread();
    bool has_clock = port->read_clock || !enclave.outbox.probe;
    uint64_t cost = has_clock ? sonde_calibrate(thread, sonde_make_test_events) : 0;
    uint64_t key = enclave.key ^ ((uintptr_t)sonde_anchor - enclave.code_start);
    probe->counting.costs[1] =
        has_clock ? sonde_calibrate_counting(thread, sonde_make_test_events, key) : 0;

    enclave.stage = STAGE_IDLE;
    sonde_thread_start(thread, probe);
    announce_enclave(port->clock_hz, cost);
    enclave.stage = STAGE_RECORDING;
    return SONDE_ENCLAVE_OK;
}

SONDE_LOCAL bool overlaps(uintptr_t start, size_t size, const void *other, size_t other_size)
{
    return other_size && ((uintptr_t)other - start < size || start - (uintptr_t)other < other_size);
}

SONDE_LOCAL bool is_usable(const struct sonde_enclave_port *port, uintptr_t start, size_t size)
{
    return start && start % sizeof(uint64_t) == 0 && size >= SONDE_REGION_MIN_SIZE &&
           start + size > start && !overlaps(start, size, port->memory, port->memory_size) &&
           !overlaps(start, size, &enclave, sizeof(enclave)) &&
           !overlaps(start, size, (const void *)sonde_anchor, 1) &&
           !overlaps(start, size, &start, sizeof(start));
}

/* No access to the region may run ahead of the checks on its address. */
SONDE_INLINE void stop_speculation(void)
{
#if defined(__x86_64__)
    __asm__ volatile("lfence" ::: "memory");
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
    __asm__ volatile("dsb sy; isb" ::: "memory");
#else
    handler_fence();
#endif
}

SONDE_PUBLIC enum sonde_enclave_result sonde_enclave_attach(const struct sonde_enclave_port *port,
                                                            void *region, size_t size)
{
    if (!is_usable(port, (uintptr_t)region, size) ||
        overlaps((uintptr_t)region, size, port->enclave, port->enclave_size))
        return SONDE_ENCLAVE_BAD_REGION;
    stop_speculation();

    enum sonde_enclave_result result = adopt_port(port);
    if (result != SONDE_ENCLAVE_OK)
        return result;

    enclave.outbox.probe = NULL;
    return begin_recording(port, region, size);
}

SONDE_LOCAL enum sonde_enclave_result prepare_outbox(const struct sonde_enclave_port *port,
                                                     void *buffer, size_t size)
{
    enum sonde_enclave_result result =
        is_usable(port, (uintptr_t)buffer, size) ? adopt_port(port) : SONDE_ENCLAVE_BAD_REGION;
    if (result != SONDE_ENCLAVE_OK)
        return result;

    /* Nobody else will make room. */
    enclave.patience = 0;
    sonde_outbox_start(&enclave.outbox, &enclave.probe, buffer, size);
    return SONDE_ENCLAVE_OK;
}

SONDE_PUBLIC enum sonde_enclave_result sonde_enclave_start(const struct sonde_enclave_port *port,
                                                           void *buffer, size_t size)
{
    enum sonde_enclave_result result = prepare_outbox(port, buffer, size);
    return result == SONDE_ENCLAVE_OK ? begin_recording(port, buffer, size) : result;
}

SONDE_PUBLIC enum sonde_enclave_result
sonde_enclave_start_adaptive(const struct sonde_enclave_port *port, void *buffer, size_t size,
                             uint32_t frequent_calls, uint64_t short_ticks)
{
    enum sonde_enclave_result result =
        port->thread_identity ? SONDE_ENCLAVE_HAS_THREADS : prepare_outbox(port, buffer, size);
    if (result != SONDE_ENCLAVE_OK)
        return result;

    sonde_switching_start(&enclave.switching, buffer, size);
    enclave.switching.short_ticks = short_ticks;
    enclave.switching.second = port->clock_hz;
    result = begin_recording(port, buffer, size);
    enclave.switching.frequent_calls = frequent_calls;
    return result;
}

/* With no recorder to read the counters, their totals have to leave among the events. */
SONDE_LOCAL bool report_counts(void)
{
    struct sonde_thread *thread = enclave.switching.tallies ? current_thread() : NULL;
    return thread && sonde_switching_report(thread);
}

SONDE_PUBLIC size_t sonde_enclave_copy_out(void *destination, size_t room)
{
    size_t size = sonde_outbox_copy(&enclave.outbox, destination, room);
    if (!size && report_counts())
        size = sonde_outbox_copy(&enclave.outbox, destination, room);

    struct sonde_thread *thread = size ? current_thread() : NULL;
    if (thread && thread->lost)
        sonde_thread_catch_up(thread);
    return size;
}

SONDE_PUBLIC void sonde_enclave_stop(void)
{
    if (enclave.stage != STAGE_RECORDING)
        return;

    report_counts();
    enclave.stage = STAGE_IDLE;
    sonde_table_finish(&enclave.table);
    sonde_probe_notify(&enclave.probe, SONDE_NOTICE_EXIT, NULL, 0, NULL);
}
