#include "process.h"

#include "filters.h"
#include "libc.h"
#include "mapping.h"
#include "modules.h"
#include "raw_forks.h"
#include "spares.h"
#include "threads.h"
#include "waiting.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

#define GATES 128
#define STATUS_SIZE 4096

/* Of a limit on address space, the blocks take this share at first. */
#define SHARE_OF_LIMIT 16

/* Users may lock 8 MiB, and that has to hold the whole program. */
#define FRUGAL_BUDGET ((size_t)1 << 20)

/*
 * The kernel wipes this page in a child of any kind of fork, so that no child writes to its
 * parent's block. Each generation takes the next gate, and so the last one's threads stay wiped.
 */
struct wiped_page {
    sonde_flag lock;
    sonde_flag is_announced;
    sonde_flag epoch;
    struct sonde_gate gates[GATES];
};

struct sonde_probe sonde_process_probe;

static struct wiped_page *wiped;
static unsigned generation;
static uint64_t pid_namespace;
static bool shares_paths;
static uint32_t announced_pid;

SONDE_LOCAL uint64_t read_monotonic_clock(void)
{
    return system_nanoseconds();
}

static const struct sonde_port linux_port = {
    .read_clock = read_monotonic_clock,
    .locate = sonde_modules_locate,
    .wait = sonde_waiting_for_goal,
    .block_at = sonde_mapping_block_at,
    .borrow = sonde_threads_borrow,
};

/* What follows the prefix; or null if the text does not start with it. */
SONDE_LOCAL const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++) {
        if (*text++ != *prefix)
            return NULL;
    }
    return text;
}

SONDE_LOCAL unsigned take_number(const char **text)
{
    unsigned number = 0;

    for (; **text >= '0' && **text <= '9' && number < 100000000; ++*text)
        number = number * 10 + (unsigned)(**text - '0');
    return number;
}

/* Not getenv(): shells, for one, replace it. */
const char *sonde_process_variable(const char *prefix)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *value = after_prefix(*entry, prefix);
        if (value)
            return value;
    }
    return NULL;
}

const char *sonde_process_region_name(void)
{
    return sonde_process_variable("SONDE_REGION=");
}

SONDE_LOCAL int open_file(const char *path, int flags)
{
    return (int)system_call(SYS_openat, AT_FDCWD, (long)path, flags | O_CLOEXEC | O_NOCTTY, 0);
}

SONDE_LOCAL void close_file(int descriptor)
{
    if (descriptor >= 0)
        system_call(SYS_close, descriptor, 0, 0, 0);
}

/* Before 2.33 glibc exports no fstat(). Only on 64-bit processors is its structure the kernel's. */
SONDE_LOCAL bool read_file_status(int descriptor, struct stat *status)
{
#if SONDE_NARROW
    return descriptor >= 0 && fstat(descriptor, status) == 0;
#else
    return descriptor >= 0 && system_call(SYS_fstat, descriptor, (long)status, 0, 0) == 0;
#endif
}

SONDE_LOCAL unsigned status_field(const char *text, const char *name)
{
    for (; *text; text++) {
        const char *value = after_prefix(text, name);
        if (value)
            return take_number(&value);
    }
    return 0;
}

/* With no /proc, it is taken to have none. */
SONDE_LOCAL uint64_t read_filters(void)
{
    static char text[STATUS_SIZE];
    int descriptor = open_file("/proc/self/status", O_RDONLY);

    if (descriptor >= 0)
        system_call(SYS_read, descriptor, (long)text, sizeof(text) - 1, 0);
    close_file(descriptor);
    return SONDE_FILTERS(status_field(text, "\nSeccomp:\t"),
                         status_field(text, "\nSeccomp_filters:\t"));
}

bool sonde_process_has_filters(const char **text)
{
    return take_number(text) == read_filters();
}

/* All zero if it cannot be had. */
SONDE_LOCAL void read_path_status(const char *path, struct stat *status)
{
    int descriptor = open_file(path, O_RDONLY);

    read_file_status(descriptor, status);
    close_file(descriptor);
}

SONDE_LOCAL void note_surroundings(void)
{
    static struct stat namespace;
    static struct stat root;

    read_path_status("/proc/self/ns/pid", &namespace);
    read_path_status("/", &root);
    pid_namespace = namespace.st_ino;
    shares_paths = SONDE_FILE_ID(root) == sonde_process_probe.region->root;
}

SONDE_LOCAL size_t address_space_budget(void)
{
    uint64_t limits[2] = {UINT64_MAX, UINT64_MAX};

    system_call(SYS_prlimit64, 0, RLIMIT_AS, 0, (long)limits);
    return limits[0] < SIZE_MAX ? (size_t)(limits[0] / SHARE_OF_LIMIT) : SIZE_MAX;
}

/* Filters that the recorder has too, as in a container, evidently allow what ordinary code does. */
SONDE_LOCAL bool has_own_filter(const volatile struct sonde_region *header)
{
    uint64_t filters = read_filters();
    return filters && filters != shared_load(&header->filters);
}

SONDE_LOCAL bool map_region(struct sonde_mapping_plan *plan)
{
    if (plan->header->magic != SONDE_REGION_MAGIC || plan->header->version != SONDE_REGION_VERSION)
        return false;

    /* A library OS is recorded with --shared, and such a region does not say what is usual. */
    if (shared_load(&plan->header->usual_blocks))
        sonde_system_go_direct();

    plan->page_size = getauxval(AT_PAGESZ);
    plan->may_lock = sonde_libc_may_lock_memory();
    plan->is_filtered = has_own_filter(plan->header);
    plan->budget = plan->is_filtered ? SIZE_MAX : address_space_budget();
    if (plan->may_lock && plan->budget > FRUGAL_BUDGET)
        plan->budget = FRUGAL_BUDGET;

    wiped = system_map(sizeof(*wiped), -1, 0);
    if (!wiped)
        return false;
    sonde_process_probe.gate = &wiped->gates[0];
    sonde_process_probe.counting.epoch = &wiped->epoch;
    if (!sonde_mapping_attach(&sonde_process_probe, &linux_port, plan))
        return false;

    sonde_self.known_answer = plan->is_filtered ? SONDE_ANSWER_FILTERED : SONDE_ANSWER_UNFILTERED;
    sonde_spares_prepare(plan->budget < 8 * FRUGAL_BUDGET);
    if (plan->is_filtered) {
        sonde_filters_note_call(SYS_seccomp, 0);
        sonde_raw_forks_expect();
    } else {
        if (system_call(SYS_madvise, (long)wiped, (long)plan->page_size, MADV_WIPEONFORK, 0))
            sonde_raw_forks_expect();
        sonde_waiting_calibrate();
        sonde_filters_watch();
        sonde_raw_forks_watch();
    }
    wiped->is_announced = true;
    return true;
}

SONDE_LOCAL bool map_file(int descriptor)
{
    struct stat status = {0};
    if (!read_file_status(descriptor, &status) || status.st_size < SONDE_REGION_MIN_SIZE)
        return false;

    struct sonde_mapping_plan plan = {
        .descriptor = descriptor,
        .file_size = (size_t)status.st_size,
        .header = system_map(sizeof(struct sonde_region), descriptor, 0),
    };
    if (!plan.header)
        return false;

    bool is_attached = map_region(&plan);
    system_unmap((void *)plan.header, sizeof(struct sonde_region));
    return is_attached;
}

bool sonde_process_attach(void)
{
    /* The caller of a set-id program must not choose a file for it to write. */
    const char *name = sonde_process_region_name();
    if (!name || !*name || getauxval(AT_SECURE))
        return false;

    const char *rest = name;
    int number = (int)take_number(&rest);
    int descriptor = *rest ? open_file(name, O_RDWR) : number;
    bool is_attached = map_file(descriptor);
    if (*rest)
        close_file(descriptor);
    if (!is_attached)
        return false;

    uintptr_t clock = shared_load(&sonde_process_probe.region->clock);
    if (clock == SONDE_CLOCK_CPU && SONDE_HAS_CPU_CLOCK)
        sonde_probe_use_clock(&sonde_process_probe, SONDE_CLOCK_CPU);
    else if (clock != SONDE_CLOCK_COUNTER)
        sonde_probe_use_clock(&sonde_process_probe, SONDE_CLOCK_MONOTONIC);
    note_surroundings();
    return true;
}

bool sonde_process_announce(uint32_t pid, uint64_t exact_cost, uint64_t loose_cost)
{
    struct sonde_probe *probe = &sonde_process_probe;
    bool is_first = !probe->key;

    /* Only the first process of a new namespace is born with this id. */
    if (!is_first && pid == 1 && announced_pid != 1)
        pid_namespace = 0;
    announced_pid = pid;

    struct sonde_process_notice notice = {
        .pid = pid,
        .pid_namespace = pid ? pid_namespace : 0,
        .exact_cost = exact_cost,
        .loose_cost = loose_cost,
        .is_forked = !is_first,
    };
    ptrdiff_t slot = sonde_probe_announce(probe, &notice);

    /* Under a launcher, mmap() may have given us a copy that nobody else sees. */
    bool needs_proof = is_first && !shared_load(&probe->region->usual_blocks);
    if (slot >= 0 && (!needs_proof || sonde_probe_await(probe, slot)))
        return true;

    flag_add((sonde_flag *)&probe->region->unreported, 1);
    sonde_probe_note_trouble(probe, SONDE_TROUBLE_TIMED_OUT);
    sonde_probe_close(probe);
    return false;
}

/* A filter that lets the loader map code may still kill whoever makes it writable. */
bool sonde_process_switch_on(const struct sonde_note *note, uint64_t code)
{
    struct sonde_probe *probe = &sonde_process_probe;
    const struct sonde_sleds_notice notice = {code, (uintptr_t)note};
    const uint64_t *words = (const uint64_t *)&notice;
    bool is_filtered = sonde_self.known_answer == SONDE_ANSWER_FILTERED ||
                       sonde_filters_are_coming() || has_own_filter(probe->region);
    if (!is_filtered && sonde_sleds_switch_on(note))
        return true;

    if (sonde_sleds_are_off(note)) {
        sonde_probe_await(
            probe, sonde_probe_notify(probe, SONDE_NOTICE_SLEDS, words, SONDE_WORDS(notice), NULL));
        if (!sonde_sleds_are_off(note))
            return true;
    }
    sonde_probe_notify(probe, SONDE_NOTICE_SLEDS_OFF, words, SONDE_WORDS(notice), NULL);
    return false;
}

bool sonde_process_shares_ids(void)
{
    return pid_namespace && pid_namespace == sonde_process_probe.region->pid_namespace;
}

bool sonde_process_shares_paths(void)
{
    return shares_paths;
}

enum sonde_renewal sonde_process_begin_renewal(void)
{
    struct sonde_probe *probe = &sonde_process_probe;
    if (__atomic_load_n(&wiped->is_announced, __ATOMIC_ACQUIRE))
        return SONDE_RENEWAL_NEEDLESS;
    if (!sonde_waiting_lock(&wiped->lock))
        return SONDE_RENEWAL_STUCK;
    if (wiped->is_announced) {
        sonde_waiting_unlock(&wiped->lock);
        return SONDE_RENEWAL_NEEDLESS;
    }

    probe->gate = &wiped->gates[++generation % GATES];
    probe->gate->counter = probe->counter;
    sonde_probe_use_clock(probe, probe->clock);
    sonde_probe_end_stretch(probe);
    sonde_mapping_after_fork();
    return SONDE_RENEWAL_BEGUN;
}

void sonde_process_end_renewal(void)
{
    __atomic_store_n(&wiped->is_announced, true, __ATOMIC_RELEASE);
    sonde_waiting_unlock(&wiped->lock);
}

void sonde_process_wipe(void)
{
    wiped->lock = 0;
    wiped->is_announced = false;
    wiped->epoch = 0;
    sonde_process_probe.gate->mode = SONDE_MODE_WIPED;
}
